/// Why a request got no answer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    pub reason: &'static str,
    /// What to do about it, where the reason does not say.
    pub advice: Option<Box<str>>,
}

impl From<&'static str> for Failure {
    fn from(reason: &'static str) -> Self {
        Self { reason, advice: None }
    }
}
