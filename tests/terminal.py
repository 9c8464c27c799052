"""`dokoro browse` in a real pseudo-terminal."""

import fcntl
import os
import pty
import struct
import subprocess
import termios
import threading
import time

from tests.support import DOKORO


class Terminal:
    def __init__(self, *args, size=(160, 45), env=None, cwd=None, stderr=None):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        shape = {"TERM": "xterm-256color", "COLUMNS": str(size[0]), "LINES": str(size[1])}
        self.process = subprocess.Popen(
            [*DOKORO, "browse", *map(str, args)],
            stdin=slave,
            stdout=slave,
            stderr=stderr or slave,
            env=os.environ | shape | (env or {}),
            cwd=cwd,
        )
        os.close(slave)
        #: What it has written since the last `forget`.
        self.output = bytearray()
        self.arrived = threading.Condition()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        try:
            while data := os.read(self._master, 1 << 16):
                with self.arrived:
                    self.output += data
                    self.arrived.notify_all()
        except OSError:
            return

    def forget(self):
        with self.arrived:
            self.output.clear()

    def send(self, keys):
        self.forget()
        os.write(self._master, keys.encode())

    def until(self, text, seconds=60):
        """Wait until the text is drawn, and return that moment. It must be drawn in one style."""
        with self.arrived:
            drawn = self.arrived.wait_for(lambda: text.encode() in self.output, seconds)
        assert drawn, f"{text!r} never showed in {bytes(self.output[-2000:])!r}"
        return time.perf_counter()

    def quit(self):
        self.send("q")
        code = self.process.wait(30)
        self._reader.join(30)
        return code

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._master)
