"""`umbel predict`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..protocol.errors import InputError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run folder, or a device's home")
    parser.add_argument(
        "--data",
        action="append",
        required=True,
        metavar="FILE",
        help="the rows to score; for a vertical model, PARTY=FILE once for each party",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE.csv", help="the predictions to write"
    )


def run(args: Namespace) -> None:
    from ..protocol.cluster.trained import DESCRIPTION

    if args.out.is_file() and args.out.suffix.lower() != ".csv":  # such as a model or a share
        raise InputError(f"--out would overwrite {args.out}, which is not a .csv file. Choose another name.")
    if (args.folder / DESCRIPTION).exists():
        _predict_alone(args.folder, args.data, args.out)
    elif (args.folder / "parties").is_dir():
        _predict_jointly(args.folder, args.data, args.out)
    else:
        raise InputError(
            f"{args.folder} holds no trained model. Give a finished run's folder, or a device's home. "
            "Parties on separate machines score with `umbel serve JOB --set task=predict`."
        )
    print(f"Predictions are in {args.out}.")


def _predict_alone(folder: Path, data: list[str], out: Path) -> None:
    from ..client.cluster.scoring import predict

    if len(data) > 1:
        raise InputError("This model takes one --data.")
    predict(folder, _input(data[0], out), out)


def _predict_jointly(folder: Path, data: list[str], out: Path) -> None:
    from ..server.simulation.vertical import predict

    files: dict[str, Path] = {}
    for item in data:
        party, equals, path = item.partition("=")
        if not equals or party in files:
            raise InputError(f"This model takes --data PARTY=FILE, once for each party, not {item!r}.")
        files[party] = _input(path, out)
    predict(folder, files, out)


def _input(name: str, out: Path) -> Path:
    path = Path(name).expanduser()
    if path.resolve() == out.resolve():
        raise InputError(f"--out would overwrite {name}, which holds the data. Choose another file.")
    return path
