"""This module sets up a long-running process's log, as text or as one JSON object a line."""

import json
import logging
import sys
from datetime import UTC, datetime

from stream_app.settings import Settings


class _Json(logging.Formatter):
    """This formatter writes each log record as one JSON object."""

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
    default_format = "text" if sys.stderr.isatty() else "json"
    if (settings.log_format or default_format) == "json":
        logging.getLogger().handlers[0].setFormatter(_Json())
    logging.getLogger("stream_app").setLevel(logging.INFO)
