"""From each request of the mod to its reply. One process serves a launch and its run, and reads neither twice."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from wfsim.model.errors import InputError
from wfsim.plugin import wording
from wfsim.plugin.launch import launched_workflow
from wfsim.plugin.messages import Facts, LaunchRequest, Offer, Price, Progress, RunRequest
from wfsim.plugin.outlook import Outlook
from wfsim.plugin.price import price
from wfsim.plugin.sizing import reply_to_sizing
from wfsim.store.forecasts import given_forecast
from wfsim.store.readings import save_readings, worth_of_windows

if TYPE_CHECKING:
    from wfsim.api.watching import Watcher
    from wfsim.model.workflow import Workflow

Request = LaunchRequest | RunRequest
Reply = Price | Progress | Facts | dict[str, Any]
_REQUEST: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="moment")])


def read_request(line: bytes) -> Request:
    """Return the request in a line that the mod sent. Raises InputError."""
    try:
        return _REQUEST.validate_json(line)
    except ValidationError:
        raise InputError("this is not a request of the Claude Code plugin. Try `wfsim watch`.") from None


class Replier:
    """Replies to the mod, and keeps the launch and the runs that it is asked about."""

    def __init__(self) -> None:
        self._launched: tuple[dict[str, Any], Workflow] | None = None
        self._watchers: dict[tuple[Path, str], Watcher] = {}

    def reply_to(self, request: Request) -> Reply:
        """Return the reply to one request. Raises InputError for a launch that cannot be read."""
        save_readings(request.readings)
        if isinstance(request, RunRequest):
            return self._about_run(request)
        if self._launched is None or self._launched[0] != request.event:
            self._launched = (request.event, launched_workflow(request.event, {}))
        workflow = self._launched[1]
        if request.moment == "sizing":
            return reply_to_sizing(request, workflow)
        return price(request, workflow)

    def _about_run(self, request: RunRequest) -> Reply:
        outlook = Outlook(usd_per_percent=worth_of_windows(request.windows))
        key = (request.folder, request.call_id)
        if request.moment == "end":
            self._watchers.pop(key, None)
            return {"text": _bill(request, outlook)}

        if key not in self._watchers:
            self._watchers[key] = _watcher(request)
        watcher = self._watchers[key]
        live = watcher.look(with_resume=request.moment != "progress")
        outlook = Outlook.of(live, outlook.usd_per_percent)
        if request.moment == "progress":
            return _progress(request, outlook)
        return Facts(
            why=wording.why(outlook),
            figures=wording.figures(request, outlook),
            keeps=wording.after_a_stop(outlook),
            offer=_offer(request, outlook, watcher),
            size=outlook.size(request),
        )


def _watcher(request: RunRequest) -> Watcher:
    """Return a watcher of the run. Sizes that were kept from a launch with other args may suit none of it."""
    from wfsim.api.watching import Watcher
    from wfsim.script.answer import Answer

    if request.sizes:
        sized = Watcher(request.folder, sizes=Answer(request.sizes))
        try:
            sized.look()
        except InputError:
            pass
        else:
            return sized
    return Watcher(request.folder)


def _progress(request: RunRequest, outlook: Outlook) -> Progress:
    end_usd = None
    if outlook.rest_usd is not None and not outlook.is_floor:
        end_usd = request.spent_usd + outlook.rest_usd.p50
    return Progress(
        text=wording.progress(request, outlook),
        end_usd=end_usd,
        risks=outlook.risks(request),
        has_grown=outlook.surprise is not None,
        is_piloted=outlook.is_piloted,
        will_finish=outlook.will_finish,
    )


def _offer(request: RunRequest, outlook: Outlook, watcher: Watcher) -> Offer | None:
    """Return the best edit that fits what is left or, at the cap itself, the one that wraps up what is done."""
    if not request.is_early:
        edit = watcher.wrap_up()
        return wording.offer(request, edit) if edit else None

    launch_usd = request.spent_usd - request.earlier_usd
    left = [outlook.left_usd(cap) for cap in request.caps]
    left += [limit.usd - launch_usd for limit in request.limits if limit.kind in (request.about, "deny_over")]
    left_usd = min((usd for usd in left if usd is not None), default=0)
    edits = watcher.edits(left_usd) if left_usd > 0 else ()
    return wording.offer(request, edits[0]) if edits else None


def _bill(request: RunRequest, outlook: Outlook) -> str:
    """Store a run that has ended or was stopped, and return its bill."""
    from wfsim.store.catching_up import remember_session

    remember_session(request.transcript)
    given = given_forecast(request.session_id, request.call_id)
    return wording.bill(request, given.usd if given else None, outlook)
