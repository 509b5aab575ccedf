"""What every scenario is told."""

from dataclasses import dataclass
from pathlib import Path

from .process import BenchError

ROOT = Path(__file__).resolve().parents[2]
COMMUNITY = "public"
USER = "bench"
AUTH_PASSWORD = "simulated-auth"
PRIVACY_PASSWORD = "simulated-privacy"


@dataclass(frozen=True)
class Settings:
    binary: Path
    """The build under test, which also simulates the load."""
    baseline: Path | None
    runs: int
    seconds: float
    trap_rate: int
    archive_rate: int
    agents: int
    rounds: int
    recording: Path
    soak_minutes: int
    switches: int
    minutes: int
    outage_minutes: int
    only: str | None
    ignored_label: str | None

    def builds(self) -> list[Path]:
        return [self.binary, self.baseline] if self.baseline else [self.binary]

    def companion(self, name: str) -> Path:
        """A program that is built beside the binary."""
        program = self.binary.with_name(name)
        if not program.exists():
            raise BenchError(
                f"there is no {program}; `cargo build --workspace --release` builds it"
            )
        return program
