"""What to change on a machine where the sandbox does not start."""

from collections.abc import Mapping
from pathlib import Path


def advice_for(root: Path, variables: Mapping[str, str]) -> str:
    """`root` is the top of the machine's files."""

    def read(name: str) -> str:
        try:
            return (root / name).read_text(errors="replace").strip()
        except OSError:
            return ""

    # Every container runtime makes /proc/sys read-only, though not every one leaves a marker file.
    is_masked = " /proc/sys ro" in read("proc/self/mountinfo")
    has_marker = any((root / name).exists() for name in (".dockerenv", "run/.containerenv"))
    has_selinux = ":container_t:" in read("proc/self/attr/current")
    fixes = []
    if "KUBERNETES_SERVICE_HOST" in variables:
        selinux = ", the `seLinuxOptions` type `spc_t`" if has_selinux else ""
        fixes.append(
            "Give the pod `hostUsers: false`, and its container `procMount: Unmasked`, "
            f"`Unconfined` seccomp and AppArmor profiles{selinux} and a user other than root."
        )
    elif has_marker or is_masked:
        selinux = " --security-opt label=disable" if has_selinux else ""
        fixes.append(
            "Start the container with `--security-opt seccomp=unconfined --security-opt "
            f"apparmor=unconfined --security-opt systempaths=unconfined{selinux}`, as a user other "
            "than root."
        )
    if read("proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
        # The profile is reported not to help inside a container.
        profile = "" if fixes else "load its bwrap-userns-restrict profile, or "
        fixes.append(
            f"AppArmor restricts user namespaces: {profile}run "
            "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0` on the host."
        )
    return " ".join(fixes) or "Allow user namespaces: `sudo sysctl user.max_user_namespaces=15000`."
