//! A child process that ends with its test.

use std::fs;
use std::process::{Child, Command, ExitStatus, Stdio};

use tempfile::NamedTempFile;

use super::eventually;

pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// The binary, with none of the caller's settings and none of the machine's MIBs.
pub fn trapline(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_trapline"));
    command.args(arguments).env_clear().env("TRAPLINE_NO_SYSTEM_MIBS", "1");
    command
}

/// Makes a command of the binary the last arguments of `wrapper`.
pub fn run_under(command: &mut Command, wrapper: &[&str]) {
    let mut outer = Command::new(wrapper[0]);
    outer.args(&wrapper[1..]).arg(command.get_program()).args(command.get_args()).env_clear();
    outer.envs(command.get_envs().filter_map(|(key, value)| Some((key, value?))));
    *command = outer;
}

pub fn finish(command: &mut Command) -> Finished {
    Process::start(command).wait()
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command
            .stdin(Stdio::null())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        let child = command.spawn().unwrap_or_else(|error| {
            panic!(
                "cannot start {:?}: {error}; scripts/setup installs what the tests need",
                command.get_program()
            )
        });
        Self { child, stdout, stderr }
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// What follows `prefix` on the first `count` lines of standard error that have it.
    #[track_caller]
    pub fn announced(&mut self, prefix: &str, count: usize) -> Vec<String> {
        let found = eventually(|| {
            let (ended, stderr) = (self.has_ended(), self.stderr());
            let rests = stderr
                .split_inclusive('\n')
                .filter_map(|line| line.strip_suffix('\n')?.split_once(prefix));
            let rests: Vec<_> = rests.map(|(_, rest)| rest.to_owned()).take(count).collect();
            (rests.len() == count || ended).then_some(rests)
        });
        found
            .filter(|rests| rests.len() == count)
            .unwrap_or_else(|| panic!("no line with {prefix:?}"))
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Takes a name such as `TERM`.
    pub fn signal(&mut self, name: &str) {
        assert!(!self.has_ended(), "it has ended already");
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn wait(&mut self) -> Finished {
        let status =
            eventually(|| self.child.try_wait().unwrap()).expect("the process does not end");
        Finished { status, stdout: self.stdout(), stderr: self.stderr() }
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- standard error of process {}\n{}", self.child.id(), self.stderr());
        }
    }
}

impl Finished {
    /// Standard output, of a process that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.status.success(), "{self:#?}");
        self.stdout
    }

    /// Standard error, of a process that must have refused.
    #[track_caller]
    pub fn refusal(self) -> String {
        assert!(matches!(self.status.code(), Some(1 | 2)), "{self:#?}");
        self.stderr
    }
}
