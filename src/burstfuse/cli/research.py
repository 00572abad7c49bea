"""`burstfuse train`, `evaluate`, `reproduce`, `export`, `kernels` and `score`."""

import os
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from burstfuse.cli import parameters as p
from burstfuse.cli.console import progress_bar, say, say_table
from burstfuse.core.errors import BurstError
from burstfuse.core.extras import require

Photos = Annotated[
    Path, Argument(metavar="PHOTOS", help="A folder of sharp sRGB photos; to train on, also clean raws.")
]
Seed = Annotated[int, Option(min=0)]
Reuse = Annotated[
    int, Option(min=1, max=64, metavar="N", help="Train on each burst N times, in batches N times as large. For GPUs.")
]
Crops = Annotated[int, Option(min=1, metavar="N", help="Test bursts for each figure.")]


class Preset(StrEnum):
    SMALL, PAPER = "small", "paper"


class Protocol(StrEnum):
    CKN, FRINGES, KPN_GREY, KPN_COLOUR = "ckn", "fringes", "kpn-grey", "kpn-colour"


class Table(StrEnum):
    CKN_1, CKN_3, CKN_4, CKN_5 = "ckn1", "ckn3", "ckn4", "ckn5"
    BPN_1, BPN_2, BPN_3, BPN_4 = "bpn1", "bpn2", "bpn3", "bpn4"


def train(
    model: Annotated[
        str, Argument(metavar="MODEL", help="fast, trust, ckn, bpn or kpn; or a weights file, to train it further.")
    ],
    photos: Photos,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.safetensors", help="Where to write the weights.")],
    minutes: Annotated[float, Option(min=0.001, help="The time budget; the schedule stretches to fill it.")] = 45,
    preset: Annotated[Preset, Option(help="The published size, or one that two cores can train.")] = Preset.SMALL,
    seed: Seed = 0,
    resume: Annotated[bool, Option("--resume", help="Go on from the checkpoint beside the output.")] = False,
    darks: Annotated[Path | None, Option(metavar="FOLDER", help="Dark frames, to use as the read noise.")] = None,
    rate: Annotated[
        float | None, Option(min=0, max=1, help="The learning rate to start from.", show_default="the model's own")
    ] = None,
    reuse: Reuse = 1,
    device: p.DeviceChoice = p.Device.AUTO,
    threads: p.Threads = None,
    force: p.Force = False,
    quiet: p.Quiet = False,
) -> None:
    """Train a model on bursts simulated from photos. Also runs under torchrun."""
    require("research", "Training")
    from burstfuse.fusion.result import check_output
    from burstfuse.networks.devices import pick_device
    from burstfuse.networks.presets import PRESETS, find_preset
    from burstfuse.networks.weights import Stored, load_weights, restore_recipe
    from burstfuse.research.training import trainer
    from burstfuse.research.training.cores import share_cores
    from burstfuse.simulate.photos import load_darks, load_photos

    chosen = pick_device(device)
    run = trainer.Run(
        output, minutes, seed, resume, share_cores(threads, chosen), chosen, reuse, load_darks(darks) if darks else None
    )
    check_output(output, [], force=force, formats=(".safetensors",))
    if run.checkpoint.exists() and not (resume or force):
        raise BurstError(
            f"{run.checkpoint}: an earlier run stopped here. Pass --resume to go on, or --force to start anew."
        )
    if model not in PRESETS and Path(model).is_file():
        start = restore_recipe(load_weights(Path(model)))
    else:
        start = Stored(find_preset(model, preset).build(seed), [])
    if rate is not None:
        start.model.recipe = replace(start.model.recipe, learning_rate=rate)

    def report(point: dict[str, float]) -> None:
        if not quiet:
            say("step {step:7}  {minutes:7.2f} min  loss {loss:9.4f}  validation {psnr:6.2f} dB".format(**point))

    trainer.train(start, load_photos(photos), run, report)
    if not quiet and os.environ.get("RANK", "0") == "0":
        say(f"Wrote {output}")


def evaluate(
    photos: Photos,
    model: Annotated[str, Option(metavar="NAME_OR_FILE", help="As for merge, or demo+.")] = "fast",
    protocol: Annotated[Protocol, Option(help="ckn: 5 Bayer frames. kpn: 8 frames in full colour.")] = Protocol.CKN,
    crops: Crops = 96,
    seed: Seed = 0,
    device: p.DeviceChoice = p.Device.AUTO,
    threads: p.Threads = None,
) -> None:
    """Score a model on 128 px bursts simulated from photos, at gains 1, 2, 4 and 8."""
    require("research", "Evaluation")
    from burstfuse.core.parallel import Workers
    from burstfuse.fusion.models import load_model
    from burstfuse.research import evaluation
    from burstfuse.simulate import papers
    from burstfuse.simulate.photos import load_photos

    pictures, renderer = load_photos(photos, raws=False), load_model(model, device)
    rows = [["Gain", "PSNR", "SSIM"]]
    with progress_bar() as progress:
        for gain in papers.GAINS:
            test, noise, workers = evaluation.TESTS[protocol], papers.noise_at_gain(gain), Workers(threads, progress)
            score = evaluation.evaluate(renderer, pictures, test, noise, workers, crops, seed)
            rows.append([str(gain), f"{score.psnr:.2f}", f"{score.ssim:.3f}"])
    say_table(rows)


def reproduce(
    table: Annotated[Table, Argument(help="The paper and the table's number.")],
    train: Annotated[Path, Option(metavar="PHOTOS", help="Photos to train on.")],
    test: Annotated[Path, Option(metavar="PHOTOS", help="Other photos, to score on.")],
    minutes: Annotated[float, Option(min=0.001, help="The budget of each trained row.")] = 8,
    folder: Annotated[Path, Option(help="Keeps each row's weights; a second run goes on from them.")] = Path(
        "reproduce"
    ),
    crops: Crops = 96,
    seed: Seed = 0,
    reuse: Reuse = 1,
    device: p.DeviceChoice = p.Device.AUTO,
    threads: p.Threads = None,
) -> None:
    """Train what one of the papers' tables needs, and print our figures beside the published ones."""
    require("research", "Reproducing a table")
    from pkgutil import resolve_name

    from burstfuse.core.parallel import Workers
    from burstfuse.networks.devices import pick_device
    from burstfuse.research.reproduce.bench import Bench
    from burstfuse.research.training.cores import share_cores
    from burstfuse.simulate.photos import load_photos

    chosen, photos = pick_device(device), (load_photos(train), load_photos(test, raws=False))
    simulators = share_cores(threads, chosen)
    bench = Bench(*photos, minutes, folder, chosen, Workers(threads), crops, seed, simulators, reuse, say)
    say_table(list(resolve_name(f"burstfuse.research.reproduce.{table[:3]}:table_{table[3:]}")(bench)))
    say(f"In brackets, the paper's: other photos, larger networks. Our trained rows had {minutes:g} minutes each.")


def export(
    weights: Annotated[Path, Argument(metavar="FILE.safetensors", help="Weights or a checkpoint, of any format.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.safetensors", help="Where to write.")],
    force: p.Force = False,
) -> None:
    """Write weights again in today's format, in which a fast model merges without PyTorch."""
    require("research", "Exporting weights")
    from burstfuse.fusion.result import check_output
    from burstfuse.networks.weights import load_weights, save_weights

    check_output(output, [], force=force, formats=(".safetensors",))
    save_weights(output, load_weights(weights))
    say(f"Wrote {output}")


def kernels(
    files: p.Files,
    at: Annotated[str, Option(metavar="X,Y", help="The pixel, in the upright picture.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.png", help="Where to write.")] = Path("kernels.png"),
    model: Annotated[str, Option(metavar="NAME_OR_FILE", help="fast, ckn, bpn, or their weights.")] = "fast",
    reference: p.Reference = None,
    force: p.Force = False,
    cfa: p.Cfa = None,
    black: p.Black = None,
    white: p.White = None,
) -> None:
    """Draw what the merge did at one pixel."""
    from burstfuse.files import atomic
    from burstfuse.fusion.burst import read_headers
    from burstfuse.fusion.options import Options
    from burstfuse.fusion.result import check_output
    from burstfuse.research.kernels.explain import explain_pixel

    x, y = p.numbers(at, int, "--at", 2)
    layout = p.layout(cfa, black, white)
    headers = read_headers(files, layout)
    check_output(output, [header.path for header in headers], force=force, formats=(".png",))
    sheet = explain_pixel(headers, layout, Options(reference, model, "cpu"), x, y)
    with atomic.replacing(output, force=force) as temporary:
        sheet.save(temporary, "PNG")
    say(f"Wrote {output}")


def score(
    picture: Annotated[Path, Argument(help="A developed result.")],
    reference: Annotated[Path, Argument(help="The same scene at the same size, from another pipeline.")],
) -> None:
    """PSNR after alignment and colour correction, as in the CKN paper's Table 2."""
    from burstfuse.core.metrics import aligned_psnr
    from burstfuse.simulate.photos import load_photo

    ours, theirs = load_photo(picture) / 255, load_photo(reference) / 255
    if ours.shape != theirs.shape or min(ours.shape[:2]) < 32:
        sizes = [f"{image.shape[1]} x {image.shape[0]}" for image in (ours, theirs)]
        raise BurstError(f"{picture}: is {sizes[0]} and {reference} is {sizes[1]}. Crop them to one size, 32 or more.")
    say(f"Aligned PSNR: {aligned_psnr(ours, theirs):.2f} dB")


COMMANDS = (train, evaluate, reproduce, export, kernels, score)
