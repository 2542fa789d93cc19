"""Questions that wait for the model are answered together, which costs little more than answering one."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Executor, Future
from queue import SimpleQueue

_MOST_AT_ONCE = 64


class Batcher[Question, Kind: Hashable, Answer]:
    """Nothing waits for a batch to fill: one is whatever came in while the `worker` was busy."""

    def __init__(self, worker: Executor, answer: Callable[[Sequence[Question], Kind], list[Answer]]) -> None:
        """`worker` has one thread. Only questions of one kind are given to `answer` together."""
        self._worker, self._answer = worker, answer
        self._waiting: SimpleQueue[tuple[Question, Kind, Future[Answer]]] = SimpleQueue()

    def ask(self, question: Question, kind: Kind) -> Future[Answer]:
        reply: Future[Answer] = Future()
        self._waiting.put((question, kind, reply))
        self._worker.submit(self._answer_waiting)
        return reply

    def _answer_waiting(self) -> None:
        by_kind = defaultdict(list)
        for _ in range(min(self._waiting.qsize(), _MOST_AT_ONCE)):
            question, kind, reply = self._waiting.get()
            if reply.set_running_or_notify_cancel():
                by_kind[kind].append((question, reply))
        for kind, batch in by_kind.items():
            self._reply(batch, kind)

    def _reply(self, batch: list[tuple[Question, Future[Answer]]], kind: Kind) -> None:
        try:
            answers = self._answer([question for question, _ in batch], kind)
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].set_exception(error)
            else:  # halving finds the question that is at fault
                self._reply(batch[::2], kind)
                self._reply(batch[1::2], kind)
        else:
            for (_, reply), answer in zip(batch, answers, strict=True):
                reply.set_result(answer)
