"""The commands: `dfasv` itself, run.sh's launcher, and what the scripts in utils/ share."""


def main() -> None:
    """The `dfasv` command. Scripts import this package too, so it loads nothing until it runs."""
    from dfasv.cli.main import dispatch
    from dfasv.commands import leave, run

    try:
        run(dispatch)
    except SystemExit as ended:
        leave(ended.code)
