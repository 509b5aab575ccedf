use trapline_sdk::{Filter, NoParams, Output, OwnedValue, Row, Snapshot};

struct Changes;

impl Filter for Changes {
    const NAME: &str = "my-module";
    const ABOUT: &str = "Passes the first value of each series, and then changes.";
    // Keeps the state across a deploy. Raise the number when `State` changes its meaning.
    const SNAPSHOT: Snapshot<Self::State> = Snapshot::version(1);
    type Params = NoParams;
    /// One for each series, which is one variable of one agent.
    type State = Option<OwnedValue>;

    fn new(_: NoParams) -> Result<Self, String> {
        Ok(Self)
    }

    fn sample(&mut self, previous: &mut Self::State, row: Row, out: &mut Output) {
        let had_previous = previous.is_some();
        if row.remember(previous) {
            out.pass().had_previous(had_previous);
        }
    }
}

trapline_sdk::export_filter!(Changes);

#[cfg(test)]
mod tests;
