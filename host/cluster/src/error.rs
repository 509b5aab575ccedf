#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("etcd cannot be reached: {0}")]
    Unreachable(String),
    #[error("etcd refuses: {0}")]
    Refused(String),
    #[error("etcd did not answer in time, so the change may or may not have been made: {0}")]
    Unconfirmed(String),
    #[error("another change is under way in the cluster; try again")]
    Busy,
    #[error("this node lost touch with etcd while it made the change, and nothing was changed")]
    LockLost,
    #[error("{0}")]
    Settings(String),
    #[error("TRAPLINE_SECRET_KEY is not the key of this cluster; give every node the same one")]
    WrongKey,
    #[error("the name {name} is in use by the node at {peer}; choose another with --node")]
    NameInUse { name: String, peer: String },
    #[error(
        "this data directory has a configuration of its own; move it into the cluster with `trapline cluster migrate`, or join with an empty --data-dir"
    )]
    OwnConfiguration,
    #[error(
        "etcd has lost this cluster's data, or --etcd or --etcd-prefix has changed; to put this node's copy there, stop it and run `trapline cluster migrate`"
    )]
    Vanished,
    #[error(
        "etcd has revision {etcd}, and this node has {node}, as after a restore of etcd; see \"Restoring\" in the manual's page on clusters"
    )]
    Older { etcd: u64, node: u64 },
    #[error(
        "this node waits to join until the node {0} has the present configuration; mend or stop that one"
    )]
    Lagging(String),
    #[error("the change is made in the cluster, but this node cannot store it: {0}")]
    NotStored(trapline_store::Error),
    #[error(
        "this data directory belongs to another cluster than the one in etcd; check --etcd and --etcd-prefix, or join with an empty --data-dir"
    )]
    OtherCluster,
    #[error(
        "the cluster has a configuration already; to add to it, use `trapline export` and `trapline apply`"
    )]
    NotEmpty,
    #[error("the cluster has format {0}, which this trapline is too old for; upgrade it")]
    NewerFormat(u64),
    #[error("{0} in etcd is missing or damaged")]
    Damaged(String),
    #[error(transparent)]
    Store(#[from] trapline_store::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    pub(crate) fn other(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Io(std::io::Error::other(cause))
    }
}
