"""`teabench doctor`."""

from dataclasses import asdict

from typer import Exit

import teabench
from teabench.cli import options as o


def doctor(device: o.Device = "auto", as_json: o.Json = False, plugins: o.Plugins = None) -> None:
    """Print what a bug report needs, and train and time a tiny model of each task on each device."""
    from teabench.cli.output import print_json
    from teabench.console import printable

    found = teabench.doctor(device=device, plugins=plugins or ())
    if as_json:
        print_json(asdict(found) | {"devices": [device._asdict() for device in found.devices]}, indent=2)
    else:
        lines = [
            *(f"{name}: {version}" for name, version in found.versions.items()),
            *(f"device {device.name}: {device.hardware}, trains in {device.precision}" for device in found.devices),
            f"plugins: {', '.join(found.plugins)}",
            *(f"{model} is unavailable: {reason}" for model, reason in found.unavailable.items()),
            "",
            *(f"{'ok  ' if one.passed else 'FAIL'}  {one.subject}: {one.detail}" for one in found.findings),
        ]
        print(printable("\n".join(lines)))
    raise Exit(0 if found.passed else 1)
