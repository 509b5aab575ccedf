//! A sync with an inventory: read it, try credentials where it names none, and follow it.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;

use trapline_config::{Address, Config, Document, Kind, Name, SourceMethod};
use trapline_discovery::{Listing, Liveness, SyncPlan, Target, http_sd, netbox, plan_sync};
use trapline_engine::look_up_host;

use super::fetch::Fetcher;
use super::run::{Outcome, Run, put_agent};
use super::{ScanProgress, scan, sockets};
use crate::Control;

impl Control {
    pub(super) fn run_sync(&self, run: &Run) -> Result<Outcome, String> {
        let Listing { devices, mut notes } = self.fetch(run)?;
        if devices.is_empty() {
            return Err("the inventory lists no device; an empty list removes no agent".into());
        }
        let plan = |config: &Config, tried: &_| {
            plan_sync(config, (&run.name, &run.source), &devices, tried)
        };
        let mut first = self.read(|config, _| plan(config, &HashMap::new()));
        let (mut tried, mut unanswered) = (HashMap::new(), run.unanswered.clone());
        let is_held = first.needs_approval(&run.approved);
        if !is_held {
            (tried, unanswered) = self.try_credentials(run, std::mem::take(&mut first.open))?;
        }
        let (applied, (held, mut more_notes)) = if is_held || (first.is_empty() && tried.is_empty())
        {
            (None, (first.removed, first.notes))
        } else {
            let planned = self.apply_plan(&run.options(), |config| {
                run.check_current()?;
                let plan = plan(config, &tried);
                if plan.is_empty() || plan.needs_approval(&run.approved) {
                    return Ok((None, (plan.removed, plan.notes)));
                }
                let SyncPlan { agents, removed, renamed, notes, .. } = plan;
                let gone =
                    removed.into_iter().chain(renamed).filter(|name| !agents.contains_key(name));
                let gone = Vec::from_iter(gone.map(|name| (Kind::Agents, name, None)));
                let document = Document::of(agents.into_iter().map(put_agent).chain(gone));
                Ok((Some(document), (Default::default(), notes)))
            });
            planned.map_err(|error| error.to_string())?
        };
        if !unanswered.is_empty() {
            notes.push(format!("{} devices take none of the credentials so far", unanswered.len()));
        }
        notes.append(&mut more_notes);
        Ok(Outcome { found: devices.len(), applied, held, unanswered, notes })
    }

    fn fetch(&self, run: &Run) -> Result<Listing, String> {
        let method = &run.source.method;
        let server = method.server().ok_or("a scan has no inventory")?;
        let fetcher = Fetcher::new(server, method)?;
        let get = &mut |url: &str| match self.may_go_on(run) {
            true => fetcher.get(url),
            false => Err("the sync was stopped".into()),
        };
        match method {
            SourceMethod::NetBox(settings) => netbox::read(settings, &run.source, get),
            _ => http_sd::read(server.url.reveal(), &run.source, get),
        }
    }

    /// On the devices that are new, have never answered, or are down. Also gives those that take none.
    fn try_credentials(
        &self,
        run: &Run,
        open: Vec<(Name, Address, bool)>,
    ) -> Result<(HashMap<Address, Name>, HashSet<Address>), String> {
        let liveness = if open.is_empty() { HashMap::new() } else { self.liveness() };
        let doubtful =
            open.into_iter().filter(|(name, address, is_guess)| match liveness.get(name) {
                Some(Liveness::Down) => true,
                Some(_) => *is_guess,
                None => *is_guess || run.unanswered.contains(address),
            });
        let mut unanswered = HashSet::from_iter(doubtful.map(|(_, address, _)| address));
        let mut targets = HashMap::<SocketAddr, Vec<Address>>::new();
        for address in unanswered.iter().take_while(|_| self.may_go_on(run)) {
            let socket = match address {
                Address::Ip(socket) => Some(*socket),
                Address::Host { name, port } => {
                    look_up_host(name).first().copied().map(|mut found| {
                        found.set_port(*port);
                        found
                    })
                }
            };
            socket
                .into_iter()
                .for_each(|socket| targets.entry(socket).or_default().push(address.clone()));
        }
        if targets.is_empty() {
            return Ok((HashMap::new(), unanswered));
        }
        let settings = self.read(|config, _| scan::settings(config, &run.source, &run.credentials));
        let asked = targets.keys().map(|&address| Target { address, preferred: None });
        let scanned = sockets::scan(&self.engine, settings, asked, &mut |progress| {
            *run.progress.lock() = Some(ScanProgress::of(progress, targets.len() as u64));
            self.may_go_on(run)
        })?;
        let mut tried = HashMap::new();
        for (socket, credential, _) in scanned.findings.answered {
            for address in targets.remove(&socket).unwrap_or_default() {
                unanswered.remove(&address);
                tried.insert(address, run.source.credentials[credential].clone());
            }
        }
        Ok((tried, unanswered))
    }
}
