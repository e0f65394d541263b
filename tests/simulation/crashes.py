"""The death of a process at a chosen commit, as a store sees it."""

from groupchat import StoreError


class Crashes:
    """Wraps the claims of a store. The one that dies writes nothing more, and leaves its chat as running."""

    def __init__(self, store, started_calls):
        self._started_calls = started_calls
        self._calls_first = 0
        self.count = 0
        self._commits_left = None
        self._is_written = False
        claim = store.claim
        store.claim = lambda *args, **options: self._make_mortal(claim(*args, **options))

    def arm(self, commits, is_written, after_a_call=False):
        """Let this many commits pass. The next one kills its run, just before or just after it is written.

        With `after_a_call`, the count begins only once another tool has been called.
        """
        self._calls_first = len(self._started_calls) + after_a_call
        self._commits_left, self._is_written = commits, is_written

    def disarm(self):
        self._commits_left = None

    def _make_mortal(self, claim):
        append, release = claim.append, claim.release
        is_dead = False

        async def append_or_die(text, status=None):
            nonlocal is_dead
            is_counting = len(self._started_calls) >= self._calls_first
            if is_counting and not is_dead and self._commits_left == 0:
                is_dead = True
                self.count += 1
                self.disarm()
                if self._is_written:
                    await append(text, status)
            if is_dead:
                raise StoreError("The process has died.")
            if is_counting and self._commits_left:
                self._commits_left -= 1
            await append(text, status)

        claim.append = append_or_die
        claim.release = lambda status=None: release("running" if is_dead else status)
        return claim
