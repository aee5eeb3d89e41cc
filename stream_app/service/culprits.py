"""Find the records of a fetch that make our own code fail, so that the others can be applied."""

import numpy as np

from stream_app.codec.decode import decode
from stream_app.codec.encode import encode
from stream_app.codec.layouts import Layout
from stream_app.codec.messages import Messages
from stream_app.codec.stamps import Stamps
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.warm_up import small_ledger
from stream_app.kafka.record_batches import RecordBatches
from stream_app.settings import Settings
from workers.arrays import Ints


def find_culprits(layout: Layout, records: RecordBatches, settings: Settings) -> dict[int, str]:
    """Return, by offset, the reason to refuse each record that fails alone on an empty ledger.

    It raises if good events fail as well, since then no record is to blame.
    """
    small_ledger(settings)
    culprits = {}
    suspects = [np.arange(len(records.offsets))]
    while suspects:
        some = suspects.pop()
        if error := _failure(layout, records, some, settings):
            if len(some) > 1:
                suspects += np.array_split(some, 2)
            else:
                reason = f"it makes reputed fail ({type(error).__name__}). Please report this"
                culprits[int(records.offsets[some[0]])] = reason
    return culprits


def _failure(
    layout: Layout, records: RecordBatches, at: Ints, settings: Settings
) -> Exception | None:
    messages = records.messages
    some = Messages(messages.buffer, messages.starts[at], messages.lengths[at])
    stamps = Stamps(records.created[at], records.appended[at], records.offsets[at])
    try:
        if len(events := decode(layout, some, stamps, settings).events):
            encode(layout, events)
            Ledger(settings).apply(layout, events)
    except MemoryError:
        raise
    except Exception as error:
        return error
    return None
