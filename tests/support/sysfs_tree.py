"""A stand-in for /sys/class/infiniband, laid out as the kernel does it, for hardware that no test machine has."""

from tests.support.samples import published

ADAPTER = {
    "board_id": "MT_0000000838",
    "fw_ver": "28.41.1000",
    "device/current_link_speed": "32.0 GT/s PCIe",
    "device/current_link_width": 16,
    "device/max_link_speed": "32.0 GT/s PCIe",
    "device/max_link_width": 16,
    "device/net/ib0/mtu": 4092,
    "ports/1/state": "4: ACTIVE",
    "ports/1/phys_state": "5: LinkUp",
    "ports/1/link_layer": "InfiniBand",
    "ports/1/rate": "400 Gb/sec (4X NDR)",
    "ports/1/counters/symbol_error": 0,
    "ports/1/counters/link_downed": 0,
    "ports/1/counters/port_xmit_discards": 0,
    "ports/1/counters/port_xmit_wait": 0,
}
DOWN = {"ports/1/state": "1: DOWN", "ports/1/phys_state": "2: Polling", "ports/1/rate": "10 Gb/sec (4X SDR)"}


def write(root, files):
    """A value of None leaves the file out."""
    for name, value in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if value is None:
            path.unlink(missing_ok=True)
        else:
            path.write_text(f"{value}\n")
    return root


def host(directory, changes=None, devices=("mlx5_0", "mlx5_1")):
    """The root of a healthy host's tree, with `changes` to the files of mlx5_0."""
    root = directory / "class/infiniband"
    root.mkdir(parents=True)
    for name in devices:
        function = directory / f"devices/bridge-{name}/0000:1{name[-1]}:00.0"
        function.mkdir(parents=True)
        (root / name).mkdir()
        (root / name / "device").symlink_to(function)
        write(root / name, {**ADAPTER, **(changes or {})} if name == "mlx5_0" else ADAPTER)
    return root


def h100(directory):
    lines = published("sysfs-h100").read_text().splitlines()
    return write(directory, dict(line.split(":", 1) for line in lines))
