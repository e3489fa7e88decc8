"""From each request of the mod to its reply. One process serves a launch and its run, and reads neither twice."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from wfsim.model.errors import InputError
from wfsim.plugin import wording
from wfsim.plugin.messages import Facts, LaunchRequest, Offer, Price, Progress, Risk, RunRequest, Size, Worths
from wfsim.store.forecasts import given_forecast
from wfsim.store.readings import save_readings, worth_of_windows

if TYPE_CHECKING:
    from wfsim.api.watching import Watcher
    from wfsim.learning.results import LiveForecast
    from wfsim.model.workflow import Workflow

PILOT_AGENTS = 3
"""As in claude-plugin/mod/checkpoint.js."""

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
        from wfsim.plugin.launch import launched_workflow
        from wfsim.plugin.price import price, reply_to_sizing

        if self._launched is None or self._launched[0] != request.event:
            self._launched = (request.event, launched_workflow(request.event, {}))
        workflow = self._launched[1]
        if request.moment == "sizing":
            return reply_to_sizing(request, workflow)
        return price(request, workflow)

    def _about_run(self, request: RunRequest) -> Reply:
        worths = worth_of_windows(request.windows)
        key = (request.folder, request.call_id)
        if request.moment == "end":
            self._watchers.pop(key, None)
            return {"text": _bill(request, worths)}

        if key not in self._watchers:
            self._watchers[key] = _watcher(request)
        watcher = self._watchers[key]
        live = watcher.look(with_resume=request.moment != "progress")
        if request.moment == "progress":
            return progress(request, live, worths)
        return Facts(
            why=wording.why(live.surprises),
            figures=wording.figures(request, live, worths),
            keeps=wording.after_a_stop(live),
            offer=_offer(request, watcher, worths),
            size=Size(usd=request.launch_usd + live.rest_usd.p90, agents=live.agents.p90),
        )


def _watcher(request: RunRequest) -> Watcher:
    """Return a watcher of the run. Sizes that were kept from a launch with other args may suit none of it."""
    from wfsim.api.watching import Watcher

    if request.sizes:
        sized = Watcher(request.folder, sizes=request.sizes)
        with suppress(InputError):
            sized.look()
            return sized
    return Watcher(request.folder)


def progress(request: RunRequest, live: LiveForecast, worths: Worths) -> Progress:
    """Return where a run will end, with the limits that it is now over and the caps that its typical end passes."""
    rest = live.rest_usd
    caps = [cap for cap in request.caps if cap.is_passed_by(rest.p50, live.rest_s, worths)]
    risks = [Risk(cap.kind, is_sure=cap.is_passed_by(rest.p10, live.rest_s, worths)) for cap in caps]

    # A limit is judged again only where the job has grown, and while most of its cost is still ahead.
    if live.agents.p50 > request.approved.agents and rest.p50 > request.launch_usd:
        for limit in request.limits:
            allowed_usd = max(limit.usd, request.approved.usd) if limit.kind == "ask_over" else limit.usd
            if request.launch_usd + rest.p90 > allowed_usd:
                risk = Risk(limit.kind, is_sure=request.launch_usd + rest.p10 > limit.usd)
                risks.insert(0 if limit.kind == "deny_over" else len(risks), risk)

    end_usd = None if live.is_floor else request.spent_usd + rest.p50
    return Progress(
        text=wording.progress(request, end_usd, worths),
        end_usd=end_usd,
        risks=risks,
        has_grown=bool(live.surprises),
        is_piloted=any(PILOT_AGENTS <= stage.agents_done < stage.agents.p50 for stage in live.stages),
        will_finish=live.cut_short is None,
    )


def _offer(request: RunRequest, watcher: Watcher, worths: Worths) -> Offer | None:
    """Return the best edit that fits what is left or, at the cap itself, the one that wraps up what is done."""
    if not request.is_early:
        edit = watcher.wrap_up()
        return wording.offer(request, edit) if edit else None

    left = [cap.left_usd(worths) for cap in request.caps]
    binding = [limit for limit in request.limits if limit.kind in (request.about, "deny_over")]
    left += [limit.usd - request.launch_usd for limit in binding]
    left_usd = min((usd for usd in left if usd is not None), default=0)
    edits = watcher.edits(left_usd) if left_usd > 0 else ()
    return wording.offer(request, edits[0]) if edits else None


def _bill(request: RunRequest, worths: Worths) -> str:
    """Store a run that has ended or was stopped, and return its bill."""
    from wfsim.store.catching_up import remember_session

    remember_session(request.transcript)
    given = given_forecast(request.session_id, request.call_id)
    return wording.bill(request, given.usd if given else None, worths)
