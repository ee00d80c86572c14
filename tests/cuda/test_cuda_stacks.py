"""The CUDA builds, which only `make test-cuda` builds. None of this needs a GPU."""

import json
import re
from pathlib import Path

import docker
import pytest

from sczoo.methods.build_context import find_stack
from sczoo.progress import Progress
from sczoo.runtimes.images import build_image

pytestmark = pytest.mark.docker

# The first Linux driver that compiles each version of CUDA's intermediate code (PTX).
FIRST_DRIVER = {"8.3": 545, "8.4": 550, "8.5": 555, "8.7": 570, "8.8": 575}


def in_stack(name, script):
    client = docker.from_env(timeout=600)
    image = build_image(client, find_stack(name, device="gpu"), Progress())
    assert not any("ca-bundle" in layer["CreatedBy"] for layer in client.api.history(image))
    command = ["python", "-c", f"import os; assert not os.path.exists('/build')\n{script}"]
    return client.containers.run(image, command, network_mode="none", remove=True).decode()


def stated(name):
    return find_stack(name, device="gpu").facts.gpu


def version_in(name, package):
    text = in_stack(name, f"import importlib.metadata as m; print(m.version('{package}'))")
    return tuple(map(int, text.split(".")[:2]))


def capabilities(names):
    return sorted(int(number) / 10 for number in re.findall(r"sm_(\d+)", names))


@pytest.mark.parametrize("name", ["torch", "tensorflow"])
def test_it_is_cuda_12_with_a_cudnn_that_still_supports_volta(name):
    assert version_in(name, "nvidia-cuda-runtime-cu12")[0] == 12
    assert version_in(name, "nvidia-cudnn-cu12") < (9, 11)


def test_pytorch_holds_code_for_the_cards_that_it_states():
    built = capabilities(in_stack("torch", "import torch; print(torch._C._cuda_getArchFlags())"))
    assert min(built) == min(stated("torch").drivers)
    assert {8.0, 9.0, 10.0, 12.0} <= set(built)


def test_tensorflow_states_a_newer_driver_for_cards_that_it_holds_no_code_for():
    script = (
        "import sys, tensorflow as tf; assert tf.test.is_built_with_cuda()\n"
        "sys.argv[1:] = [tf.sysconfig.get_lib() + '/libtensorflow_cc.so.2']\n"
    )
    script += Path(__file__).with_name("embedded_code.py").read_text()
    code, drivers = json.loads(in_stack("tensorflow", script)), stated("tensorflow").drivers
    counts = code["binaries"]
    complete = [float(card) for card in counts if counts[card] > 0.9 * max(counts.values())]

    assert min(drivers) in complete
    assert max(complete) == 8.9
    assert drivers[9.0] == max(FIRST_DRIVER[version] for version in code["intermediate"])


@pytest.mark.parametrize("name", ["torch", "tensorflow"])
def test_the_probe_fails_without_a_gpu_and_its_arithmetic_holds_on_the_cpu(name):
    probe = stated(name).probe
    with pytest.raises(docker.errors.ContainerError, match=r"NVIDIA driver|no GPU"):
        in_stack(name, probe)
    in_stack(name, probe.replace('"cuda"', '"cpu"').replace("GPU", "CPU"))
