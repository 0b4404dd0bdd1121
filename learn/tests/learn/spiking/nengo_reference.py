"""Reference figures from Nengo's simulator.

pip install nengo scipy "numpy<2"
python nengo_reference.py > nengo_reference.json
python nengo_reference.py --time 1000      # times Nengo's AssociativeMemory with so many items instead
"""

import argparse
import importlib
import json
import math
import time
from typing import Any

# Imported by name, so that the type checker needs neither package.
nengo: Any = importlib.import_module("nengo")
np: Any = importlib.import_module("numpy")

DT = 0.001
SYNAPSE = 0.01
THRESHOLD = 0.3


def rounded(array: Any) -> Any:
    return np.round(np.asarray(array, dtype=float), 5).tolist()


def population(encoders: Any, max_rates: Any, intercepts: Any) -> Any:
    """An ensemble that starts at rest."""
    return nengo.Ensemble(
        len(encoders),
        len(encoders[0]),
        encoders=encoders,
        normalize_encoders=False,
        max_rates=max_rates,
        intercepts=intercepts,
        neuron_type=nengo.LIF(initial_state={"voltage": nengo.dists.Choice([0])}),
    )


def spike_steps(trains: Any) -> list[list[int]]:
    return [np.flatnonzero(train).tolist() for train in trains.T]


def ensemble() -> dict[str, Any]:
    """Twelve neurons in two dimensions, whose input goes round a circle in 20 stages of 25 steps."""
    rng = np.random.RandomState(1)
    encoders = rounded([[math.cos(angle), math.sin(angle)] for angle in rng.uniform(0, math.tau, 12)])
    max_rates, intercepts = rounded(rng.uniform(100, 400, 12)), rounded(rng.uniform(-0.9, 0.8, 12))
    inputs = rounded([[0.9 * math.cos(math.tau * k / 20), 0.9 * math.sin(math.tau * k / 20)] for k in range(20)])
    with nengo.Network(seed=1) as network:
        neurons = population(encoders, max_rates, intercepts)
        nengo.Connection(nengo.Node(nengo.processes.PresentInput(inputs, 25 * DT)), neurons, synapse=None)
        spikes = nengo.Probe(neurons.neurons)
    with nengo.Simulator(network, dt=DT, progress_bar=False) as simulator:
        simulator.run_steps(500)
    return {
        "encoders": encoders,
        "max_rates": max_rates,
        "intercepts": intercepts,
        "inputs": inputs,
        "gains": rounded(simulator.data[neurons].gain),
        "biases": rounded(simulator.data[neurons].bias),
        "spikes": spike_steps(simulator.data[spikes]),
    }


def memory() -> dict[str, Any]:
    """Three items of 20 neurons at 300 Hz, with Nengo's own decoders, and four cues of 50 steps."""
    index = np.array([[0.6, 0.8, 0, 0], [0, 0, 1, 0], [0.8, -0.6, 0, 0]])
    stored = np.array([[1, 0.5], [-0.25, 1], [0.5, -1]])
    cues = [[0.4, 0.45, 0.1, 0.7], [0.1, 0.1, 0.93, 0.2], [0.1, 0.2, 0.25, 0.9], [0.7, -0.1, 0.47, 0]]
    intercepts = THRESHOLD + (1 - THRESHOLD) * ((np.arange(20) + 0.5) / 20) ** 2
    points = np.linspace(THRESHOLD, 1, 200)[:, None]
    with nengo.Network(seed=1) as network:
        cue, output = nengo.Node(nengo.processes.PresentInput(cues, 50 * DT)), nengo.Node(size_in=2)
        spikes = []
        for key, value in zip(index, stored, strict=True):
            item = population(np.ones((20, 1)), [300] * 20, intercepts)
            decoded = nengo.Node(size_in=1)
            nengo.Connection(cue, item, transform=key[None, :], synapse=None)
            step = nengo.Connection(item, decoded, function=np.ones_like(points), eval_points=points, synapse=None)
            nengo.Connection(decoded, output, transform=value[:, None], synapse=None)
            spikes.append(nengo.Probe(item.neurons))
        filtered = nengo.Probe(output, synapse=SYNAPSE)
    with nengo.Simulator(network, dt=DT, progress_bar=False) as simulator:
        simulator.run_steps(201)
    return {
        "index": index.tolist(),
        "stored": stored.tolist(),
        "cues": cues,
        "decoders": simulator.data[step].weights.tolist(),
        "counts": [np.count_nonzero(simulator.data[probe][:200], axis=0).tolist() for probe in spikes],
        # Nengo's synapses pass a step's spikes on in the next one.
        "every_fifth_output": rounded(simulator.data[filtered][1:][4::5]),
    }


def time_memory(items: int) -> str:
    """Nengo's own network, in 512 dimensions, with an input that changes at every step."""
    rng = np.random.RandomState(1)
    vectors = nengo.dists.UniformHypersphere(surface=True).sample(items, 512, rng=rng)
    started = time.process_time()
    with nengo.Network(seed=1) as network:
        cleanup = nengo.networks.AssociativeMemory(vectors, n_neurons=20, threshold=THRESHOLD)
        nengo.Connection(nengo.Node(nengo.processes.PresentInput(vectors, DT)), cleanup.input, synapse=None)
        nengo.Probe(cleanup.output, synapse=SYNAPSE)
    with nengo.Simulator(network, dt=DT, progress_bar=False) as simulator:
        built = time.process_time()
        simulator.run_steps(200)
        step = (time.process_time() - built) / 200
    return f"{items} items: {built - started:.1f} s of CPU time to build, {1e3 * step:.3f} ms a step"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", type=int, metavar="ITEMS")
    items = parser.parse_args().time
    if items:
        print(time_memory(items))
        return
    figures = {"nengo": nengo.__version__, **ensemble(), **memory()}
    lines = [f"{json.dumps(key)}: {json.dumps(value, separators=(',', ':'))}" for key, value in figures.items()]
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    main()
