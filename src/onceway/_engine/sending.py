"""What the journal and the ledger are told of an attempt as it is sent."""

from collections.abc import Sequence

from onceway._core import jsonio
from onceway._core.digests import BodyDigest
from onceway._engine.backend import PreparedAttempt
from onceway._engine.receipts import Receipt
from onceway._engine.routed import RoutedRequest, Target
from onceway._ledger import ledger
from onceway._store.attempts import Attempt


def receipt(
    routed: RoutedRequest,
    target: Target,
    prepared: PreparedAttempt,
    body: bytes,
    sent: BodyDigest,
    notes: Sequence[str],
) -> bytes:
    provider = target.provider
    given = sent if body == routed.incoming.body else provider.given.of(routed.incoming.body)
    made = Receipt(
        dialect=routed.incoming.wire,
        fields=routed.request.fields,
        request_hash=given.digest,
        settings=provider.receipt_settings,
        contract=prepared.contract,
        catalogue=routed.toolset.key,
        mode=provider.adapter.profile.prompt_format or "native",
        streamed=prepared.prompt.stream,
        sent_hash=sent.digest,
        sent_bytes=sent.size,
        notes=(*prepared.notes, *notes),
        passage=prepared.passage,
    )
    return jsonio.dumps(made)


def entry(
    routed: RoutedRequest,
    target: Target,
    prepared: PreparedAttempt,
    body: bytes,
    sent: BodyDigest,
    attempt: Attempt,
) -> ledger.Entry:
    options, prompt = routed.options(target), prepared.prompt
    known = routed.history if prompt.messages is routed.request.messages else None
    size = ledger.measured(prompt.messages, prompt.tools, sent, known)
    return ledger.Entry(
        attempt=attempt.id,
        provider=target.provider.name,
        model=target.model.id,
        free=target.model.free,
        client=routed.incoming.client,
        session=routed.session,
        turn=ledger.turn_of(routed.request, routed.trail),
        step=attempt.step,
        messages=len(routed.request.messages),
        input_bound=size.bound,
        purpose=prepared.purpose or attempt.purpose,
        body=body,
        history=ledger.History(routed.request.messages, routed.trail, routed.toolset.key),
        has_files=size.has_files,
        window=target.model.context_window,
        max_output=target.model.max_output,
        thinking=options.reasons,
        effort=options.effort,
    )
