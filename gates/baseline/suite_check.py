"""Whether a package's existing tests can run here, with no change to go by."""

from dataclasses import dataclass

from gates.baseline.calibration import calibrate, calibration_session
from gates.baseline.on_head import require_a_working_suite, run_on_head
from gates.baseline.package import InstalledPackage


@dataclass(frozen=True)
class SuiteCheck:
    command: str
    passed: int
    failed: int
    unfinished: int  # test files for which the time ran out
    errors: str
    notices: tuple[str, ...]

    @property
    def is_mostly_red(self) -> bool:
        return self.failed > self.passed


def check_suite(package: InstalledPackage) -> SuiteCheck:
    """Raises SetupError if no test can run."""
    head = run_on_head(package, (), package.toolchain.test_files())
    if not head.green:
        require_a_working_suite(package, head)
    faults = [*(case.id for case in head.red), *head.load_errors]
    session = calibration_session(head, (), faults)
    calibration = calibrate(package, head, faults, session, package.toolchain.run([session])[0])
    command = package.toolchain.own_command
    steps = (f"{step}." for step in package.toolchain.failed_steps if faults)
    return SuiteCheck(
        command=command,
        passed=len(head.green),
        failed=len(faults),
        unfinished=len(head.unfinished),
        errors=head.errors[-3000:],
        notices=(*calibration.notices(command), *steps),
    )
