"""How full the subscription's windows are at a launch. No hook is told, so the plugin's mod leaves it in a variable."""

import os

from pydantic import TypeAdapter, ValidationError

from wfsim.store.readings import WindowReading, save_readings


def save_launch_readings() -> None:
    """Store the readings that the mod took just before this launch, if it took any."""
    text = os.environ.get("WFSIM_WINDOW_READINGS")
    if not text:
        return
    try:
        readings = TypeAdapter(list[WindowReading]).validate_json(text)
    except ValidationError:  # the price must not depend on them
        return
    save_readings(readings)
