"""Each way of adapting, between real domains, against training on the source or on the target.

    python benchmarks/adaptation.py faces|behaviours OUTPUT [--seeds 5] [--pixels 20]

faces: frozen DINOv2 on half of the people, to the other half as a distant camera would see them.
behaviours: DualEngage with pose and face, from normal to low light.
Every score is a balanced accuracy on the target, of people whom the model has no labels of. "No
shift" adapts to the same people, undegraded or in the source's light.
"""

import argparse
import csv
import io
import pickle
import tarfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from footage import shared_data
from PIL import Image
from sklearn.metrics import recall_score

from engage_cli.evaluation.folds import Fold
from engage_cli.learning import adaptation
from engage_cli.learning.fit import Method, Task, fit
from engage_cli.runtime.reporter import Reporter
from engage_cli.steps.extract import extract
from engage_cli.steps.options import RunOptions
from engage_cli.workflows import training_data

OPTIONS = RunOptions(reporter=Reporter(quiet=True))
METHODS = {
    "faces": ("resnet18", {"model": "facebook/dinov2-small", "size": 112, "freeze": True}),
    "behaviours": ("dualengage", {}),
}


def distant(image, pixels, random):
    """Fewer pixels, less contrast, sensor noise and strong compression."""
    small = np.asarray(image.resize((pixels, pixels), Image.BILINEAR)) * 0.6 + 40
    noisy = (small + random.normal(0, 4, small.shape)).clip(0, 255).astype(np.uint8)
    Image.fromarray(noisy).save(file := io.BytesIO(), "JPEG", quality=50)
    return Image.open(file).resize(image.size, Image.BICUBIC)


def load(name, folder, method, pixels):
    """Give the reader, and for each condition the examples with their label and person."""
    data = shared_data() / name
    rows = csv.DictReader((data / "labels.csv").read_text().splitlines())
    rows = {str(Path(next(iter(row.values()))).with_suffix("")): row for row in rows}
    if name == "behaviours":
        extract([data], folder, None, OPTIONS, ("tubes", "scene", "pose", "face"))
    elif not (folder / "far").exists():
        with tarfile.open(data / "images.tar.gz") as tar:
            tar.extractall(folder / "near", filter="data")
        for number, clip in enumerate(rows):
            (folder / "far" / clip).parent.mkdir(parents=True, exist_ok=True)
            image = Image.open(folder / "near" / f"{clip}.jpg").convert("L")
            far = distant(image, pixels, np.random.default_rng(number))
            far.save(folder / "far" / f"{clip}.png")
    features = training_data.open_features([folder], method, OPTIONS)
    reader, cache = training_data.reader_for(features, method, OPTIONS), folder / "examples.pickle"
    if not cache.exists():
        headers = list(features.headers.values())
        cache.write_bytes(
            pickle.dumps(training_data.load_examples(features, headers, reader, OPTIONS))
        )
    domains = defaultdict(list)
    for example in pickle.loads(cache.read_bytes()):
        clip = example.header["clip"]
        row = rows[clip if name == "behaviours" else clip.partition("/")[2]]
        shifted = row.get("lighting") == "lowlight" or clip.startswith("far/")
        domains[shifted].append((example, row["label"], row["subject"]))
    return features, reader, domains


def trial(name, loaded, seed, hows):
    features, reader, domains = loaded
    classes, people = (sorted({row[n] for row in domains[False]}) for n in (1, 2))
    halves = np.array_split(np.random.default_rng(seed).permutation(people), 2)
    arch, choices = METHODS[name]
    said, truth = defaultdict(list), defaultdict(list)

    def of(shifted, chosen):
        return [row for row in domains[shifted] if row[2] in chosen]

    def maker(rows):
        targets = np.array([classes.index(row[1]) for row in rows])
        groups = np.array([people.index(row[2]) for row in rows])
        rest = targets, groups, classes, features.kinds, features.settings
        return lambda examples: Task(reader.dataset(examples), *rest, choices=reader.choices)

    def record(key, model, rows):
        lines = model.predict(reader.dataset([row[0] for row in rows]))
        said[key] += [line["label"] for line in lines]
        truth[key] += [row[1] for row in rows]

    for known, others in (halves, halves[::-1]):
        method, source = Method(arch, None, choices, seed), of(False, known)
        for key, rows in (("source only", source), ("target-trained", of(True, known))):
            task, fold = maker(rows)([row[0] for row in rows]), np.arange(len(rows))
            model, _ = fit(task, Fold(fold, fold[:0]), method)
            for shifted in (True, False):
                record((key, shifted), model, of(shifted, others))
        for how, shifted in ((how, shifted) for how in hows for shifted in (True, False)):
            target, prepared = of(shifted, others), adaptation.prepared(method, how)
            examples = ([row[0] for row in rows] for rows in (source, target))
            record(
                (how, shifted),
                adaptation.fit_adapted(*examples, maker(source), prepared, how)[0],
                target,
            )
    return {
        k: recall_score(truth[k], said[k], average="macro", labels=sorted(set(truth[k])))
        for k in said
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", choices=METHODS)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--methods", nargs="*", default=adaptation.METHODS)
    parser.add_argument("--pixels", type=int, default=20, help="A distant face's side.")
    given = parser.parse_args()
    arch, choices = METHODS[given.name]
    loaded = load(given.name, given.output, Method(arch, None, choices), given.pixels)
    trials = [trial(given.name, loaded, seed, given.methods) for seed in range(given.seeds)]
    print("| | shift | no shift |\n| --- | --- | --- |")
    for key in ("source only", *given.methods, "target-trained") if trials else ():
        scores = ([one[key, shifted] for one in trials] for shifted in (True, False))
        print(f"| {key} |", *(f"{np.mean(s):.3f} ± {np.std(s, ddof=1):.3f} |" for s in scores))


if __name__ == "__main__":
    main()
