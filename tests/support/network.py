"""Machines made of network namespaces on a bridge, with no route to anything else."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import time

import psutil
import pytest

from support import ROOT


def tool(name):
    path = os.pathsep.join([str(ROOT / ".venv-tools/bin"), os.environ["PATH"], "/usr/sbin"])
    return shutil.which(name, path=path) or pytest.fail(f"no {name}; run .ci/install-deploy-tools")


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return result


class Machine:
    """Its namespaces, for the network and for mounts, last until their processes end."""

    def __init__(self):
        self._anchor = subprocess.Popen(
            ["unshare", "--net", "--mount", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._anchor.stdout.readline(), "making namespaces needs root"
        self.pid, self.address, self.env, self._started = self._anchor.pid, None, {}, []
        self._namespace = os.readlink(f"/proc/{self.pid}/ns/net")
        self.ip("link set lo up")

    def start(self, *command, env=(), **options):
        enter = ["nsenter", f"--target={self.pid}", "--net", "--mount"]
        env = {"PATH": os.environ["PATH"], **self.env, **dict(env)}
        process = subprocess.Popen([*enter, *map(str, command)], env=env, text=True, **options)
        self._started.append(process)
        return process

    def run(self, *command, check=True, **options):
        process = self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
        output, errors = process.communicate(timeout=400)
        assert not check or process.returncode == 0, output + errors
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def ip(self, command):
        self.run(tool("ip"), *command.split())

    def signal_all(self, number):
        """Every process that was started on this machine, and their descendants."""
        for pid in set(psutil.pids()) - {self.pid}:
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/{pid}/ns/net") == self._namespace:
                    os.kill(pid, number)

    def close(self):
        for number in signal.SIGSTOP, signal.SIGKILL:  # Stopped first, so that none can fork.
            self.signal_all(number)
        self._anchor.communicate()
        for process in self._started:
            process.wait()


class Network:
    def __init__(self):
        self._machines, self._numbers = [Machine()], itertools.count(1)
        self._switch = self._machines[0]
        self._switch.ip("link add name lan up type bridge")

    def add_machine(self):
        self._machines.append(machine := Machine())
        number = next(self._numbers)
        machine.address = f"10.77.0.{number}"
        self._switch.ip(f"link add port{number} type veth peer name eth0 netns {machine.pid}")
        self._switch.ip(f"link set port{number} master lan up")
        machine.ip(f"address add {machine.address}/24 dev eth0")
        machine.ip("link set eth0 up")
        return machine

    def close(self):
        for machine in self._machines:
            machine.close()
