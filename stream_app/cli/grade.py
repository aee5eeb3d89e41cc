from argparse import Namespace

from stream_app.cli.inputs import read_file
from stream_app.codec.layouts import RATINGS
from stream_app.engine.ledger import Ledger
from stream_app.engine.offline import feed, grade_all
from stream_app.engine.records import RECORD_FIELDS
from stream_app.files.output import write
from stream_app.progress import progress
from stream_app.settings import Settings


def run(arguments: Namespace, settings: Settings) -> None:
    ledger = Ledger(settings)
    events = read_file(arguments, RATINGS, settings)
    with progress("Counting", len(events)) as advance:
        feed(ledger, RATINGS, events, advance)
    del events
    with progress("Grading"):
        records = grade_all(ledger, settings)
    write(records.select("category", "service_id", *RECORD_FIELDS), arguments.format)
