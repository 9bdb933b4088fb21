"""What a report looks like."""

import io
from contextlib import redirect_stdout

from workbench.cli.reports import print_report


def terminal_text(report):
    with redirect_stdout(io.StringIO()) as printed:
        print_report(report)
    return printed.getvalue()
