"""The log of a process that keeps running: text for people, or a JSON object a line."""

import json
import logging
import sys
from datetime import UTC, datetime

from stream_app.settings import Settings


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def start_logging(settings: Settings) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    if (settings.log_format or ("text" if sys.stderr.isatty() else "json")) == "json":
        logging.getLogger().handlers[0].setFormatter(_Json())
    logging.getLogger("stream_app").setLevel(logging.INFO)
