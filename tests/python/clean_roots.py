"""Small Debian systems, with Python and no compiler, in which to install the packages.

Commands run in a user namespace, so the tests need not be root. For Arm, qemu is that namespace's
own interpreter, which takes Linux 6.7.
"""

from dataclasses import dataclass
from pathlib import Path

from debian_packages import ARCHITECTURES, fetch
from installed import ROOT, call

CACHE = ROOT / "build/roots"
PACKAGES = ("base-files", "coreutils", "dash", "diffutils", "dpkg", "libc-bin", "libstdc++6")
PYTHON = ("python3", "python3-pip-whl")
PYTHONS = {"bookworm": "3.11", "trixie": "3.13"}

# An ELF file's two bytes at offset 18 name its processor.
ENTER = r"""
set -e
root=$1 qemu=$2
shift 2
mount --rbind /dev "$root/dev"
mount --rbind /proc "$root/proc"
if [ -n "$qemu" ]; then
  mount -t binfmt_misc none "$root/proc/sys/fs/binfmt_misc"
  printf %s ":aarch64:M:18:\xb7\x00::$qemu:F" >"$root/proc/sys/fs/binfmt_misc/register"
fi
exec env -i PATH=/usr/bin:/usr/sbin:/bin:/sbin QEMU_CPU=cortex-a53 unshare --root "$root" "$@"
"""


@dataclass(frozen=True)
class Root:
    folder: Path
    processor: str
    release: str

    def call(self, *command, status=0):
        qemu = ""
        if self.processor == "aarch64":  # Debian 13's is static.
            qemu = fetch(CACHE / "qemu", "download", "qemu-user") / "usr/bin/qemu-aarch64"
        enter = "unshare", "--map-root-user", "--mount", "sh", "-c", ENTER, "sh", self.folder, qemu
        return call(*enter, *command, status=status)


def make_root(folder, processor, release):
    """Its packages are unpacked and entered in dpkg's list, but their scripts aren't run, since
    those take minutes under emulation."""
    system = {"release": release, "architecture": ARCHITECTURES[processor]}
    unpacked = fetch(CACHE / f"{release}-{processor}", "install", *PACKAGES, *PYTHON, **system)
    call("cp", "-a", unpacked, folder)
    with (folder / "var/lib/dpkg/status").open("w") as status:
        for deb in folder.glob("*.deb"):
            status.write(
                call("dpkg-deb", "--field", deb).stdout + "Status: install ok installed\n\n"
            )
            deb.unlink()
    # A script would have made this, and pip doesn't start without it, even to stay off the network.
    certificates = b"".join(map(Path.read_bytes, folder.glob("usr/share/ca-certificates/*/*.crt")))
    (folder / "etc/ssl/certs/ca-certificates.crt").write_bytes(certificates)
    return Root(folder, processor, release)
