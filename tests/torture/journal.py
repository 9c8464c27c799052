"""What was asked of the store, when, and what came back."""

import time
from dataclasses import dataclass, field
from math import inf

#: What agents claim, and the files that each covers: stated apart from the rule under test.
FILES = [f"src/{folder}/{name}.py" for folder in "ab" for name in "123"]
COVERS = {file: {file} for file in FILES} | {"src/a/": set(FILES[:3]), "src/*/1.py": set(FILES[::3])}


@dataclass
class Entry:
    who: str
    action: str
    arguments: dict
    sent: float = field(default_factory=time.time)
    #: Never, if the process was killed first.
    answered: float = inf
    reply: object = None

    @property
    def acknowledged(self):
        return self.reply is not None and not self.reply.failed

    @property
    def refused(self):
        return self.reply is not None and self.reply.failed


class Journal(list):
    def record(self, who, action, arguments, send):
        """Note a request, and its reply if `send` lives to return one."""
        self.append(entry := Entry(who, action, arguments))
        entry.reply, entry.answered = send(), time.time()
        return entry.reply

    def of(self, action):
        return [entry for entry in self if entry.action == action]
