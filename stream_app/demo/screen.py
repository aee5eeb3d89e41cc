"""This module draws the demo's table of grades, with the latest changes and alerts."""

from rich.console import Group
from rich.table import Table
from rich.text import Text

from reputed.results import Alert, Grade, GradeChange
from stream_app.demo.orders import RULE, Orders
from stream_app.demo.story import NAMES, Story

_COLOURS = {1: "red", 2: "dark_orange", 3: "default", 4: "green", 5: "bold green"}


def screen(
    story: Story,
    orders: Orders,
    grades: list[Grade | None],
    alerts: list[Alert],
    changes: list[GradeChange],
) -> Group:
    table = Table(box=None, pad_edge=False)
    table.add_column("service")
    table.add_column("grade")
    for heading in ("score", "interval", "average", "truth", "ratings", "discounted"):
        table.add_column(heading, justify="right")
    graded = [(grade, service) for service, grade in enumerate(grades) if grade]
    graded.sort(key=lambda pair: (-pair[0].grade, -(pair[0].score or 0)))
    for grade, service in graded:
        table.add_row(
            NAMES[service],
            Text(f"{grade.grade} {grade.capped_by or '#' * grade.grade}", _COLOURS[grade.grade]),
            f"{grade.score:.2f}",
            f"{grade.low:.2f}-{grade.high:.2f}",
            f"{story.averages[service]:.2f}",
            f"{story.quality[service]:.2f}",
            str(grade.ratings),
            str(grade.discounted or ""),
            style="reverse" if story.fakes and service == story.target else "",
        )
    notes = [
        Text(f"{change.service_id} went from grade {change.previous} to {change.grade}", "dim")
        for change in changes[-2:]
    ]
    standard = f"late on over {RULE.above:.0%} of orders, at most grade {RULE.at_most}"
    notes.append(Text(f"RULE {RULE.name}: {standard}"))
    if orders.refunds:
        refunds = f"REFUNDS: {NAMES[orders.refunder]} has refunded {orders.refunds} new orders"
        notes.append(Text(refunds, "bold yellow"))
    if story.fakes:
        attack = f"ATTACK: {NAMES[story.target]} has bought {story.fakes} top marks"
        notes.append(Text(attack, "bold yellow"))
    notes += [
        Text(f"ALERT: {alert.service_id}: {alert.reason}", "bold red") for alert in alerts[-2:]
    ]
    return Group(table, *notes, Text())
