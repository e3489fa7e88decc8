"""From the mod's request to its reply: keep the readings that it brings, forecast the run, and find the words."""

from __future__ import annotations

from dataclasses import replace

from pydantic import ValidationError

from wfsim.model.errors import InputError
from wfsim.plugin import wording
from wfsim.plugin.messages import Reply, Request
from wfsim.plugin.outlook import Outlook
from wfsim.store.forecasts import given_forecast
from wfsim.store.readings import save_readings, usd_per_percent


def read_request(content: bytes) -> Request:
    """Return the request in what the mod sent. Raises InputError."""
    try:
        return Request.model_validate_json(content)
    except ValidationError:
        raise InputError("this is not a request of the Claude Code plugin. Try `wfsim watch`.") from None


def reply_to(request: Request) -> Reply:
    """Return the words for the request's moment."""
    save_readings(request.readings)
    outlook = Outlook(usd_per_percent=_worths(request))
    if request.moment == "end":
        return Reply(_bill(request, outlook))

    outlook = _with_forecast(request, outlook)
    if request.cap is None:
        return _progress(request, outlook)
    if request.moment == "stop":
        return Reply(wording.stopped(request, request.cap, outlook))
    return Reply(wording.question(request, request.cap, outlook))


def _worths(request: Request) -> dict[str, float]:
    """Return the dollars in 1% of each of the session's windows, where that has been learnt."""
    worths = {kind: usd_per_percent(kind) for kind in request.windows}
    return {kind: usd for kind, usd in worths.items() if usd}


def _with_forecast(request: Request, outlook: Outlook) -> Outlook:
    from wfsim.api.watching import progress

    try:
        live = progress(request.folder, with_resume=request.cap is not None)
    except InputError:  # its files are not there, and the words can do without
        return outlook
    return replace(
        outlook,
        rest_usd=live.rest_usd,
        is_floor=live.is_floor,
        will_finish=live.cut_short is None,
        agents=live.agents.p50,
        resume=live.resume,
    )


def _progress(request: Request, outlook: Outlook) -> Reply:
    reply = Reply(wording.progress(request, outlook))
    if outlook.rest_usd is not None and not outlook.is_floor:
        reply = replace(reply, end_usd=request.spent_usd + outlook.rest_usd.p50)
    at_risk = outlook.first_at_risk(request.caps)
    if at_risk is not None:
        reply = replace(reply, cap_at_risk=at_risk.kind)
    return reply


def _bill(request: Request, outlook: Outlook) -> str:
    """Store a run that has ended or was stopped, and return its bill."""
    from wfsim.store.catching_up import remember_session

    remember_session(request.transcript)
    given = given_forecast(request.launch_session_id or request.session_id, request.call_id)
    return wording.bill(request, given.usd if given else None, outlook)
