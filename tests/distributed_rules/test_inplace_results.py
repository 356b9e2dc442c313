"""Results that are looked for in the wrong place: the return value, a copy, or one shared slot."""

import pytest


def test_return_values(cases):
    cases(
        "inplace-result-used",
        """
        def mean(t):
            return dist.all_reduce(t) / 2  # !
        def total(t):
            return dist.all_reduce(t)  # !
        print(total(x).item())
        def maybe(t):
            if not dist.is_initialized():
                return t
            return dist.all_reduce(t)  # !
        def f(self, t, parts, stats):
            t = dist.broadcast(t, 0)  # !
            out = dist.all_gather(parts, t)  # !
            torch.cat(out)
            self.loss = dist.all_reduce(self.loss)  # !
            stats["loss"] = dist.all_reduce(t)  # !
            t = dist.recv(t, 0)  # !
            names = dist.all_gather_object(parts, "a")  # !
            for name in names:
                pass
            config = dist.broadcast_object_list(parts)[0]  # !
            dist.all_reduce(t).wait()  # !
        def g(t):
            t = dist.all_reduce(t, async_op=True)  # !
            return t / 2
        def h(stats):
            return {k: dist.all_reduce(v) for k, v in stats.items()}  # !
        # ---
        import torch.distributed.nn.functional as differentiable
        def wrapper(t):
            return dist.all_reduce(t)
        def f(self, t, lazily):
            wrapper(t)
            _ = dist.all_reduce(t)
            work = dist.all_reduce(t)
            if work is not None:
                work.wait()
            self.work = dist.all_reduce(t)
            other = dist.all_reduce(t, async_op=lazily)
            other.wait()
            sender = dist.recv(t)
            print(sender + 1, differentiable.all_reduce(t) / 2)
            [dist.all_reduce(each) for each in t]
            run(lambda: dist.all_reduce(t))
    """,
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("t = dist.all_reduce(t)  # sum", "dist.all_reduce(t)  # sum"),
        ("u = dist.all_reduce(t)  # sum", "dist.all_reduce(t)  # sum\n    u = t"),
        ("return dist.broadcast(\n        t, 0)", "dist.broadcast(\n        t, 0)\n    return t"),
        ("u = dist.all_reduce(t) / 2", None),
        ("u = dist.all_reduce(t.clone())", None),
        ("if t: u = dist.all_reduce(t)", None),
    ],
)
def test_fix_of_a_return_value(fixed, before, after):
    program = "def f(t, u):\n    {}\n    return t + u\nprint(f(x, y))\n".format
    assert fixed("CDL212", program(before))[0] == program(before)
    text, left = fixed("CDL212", program(before), "--unsafe-fixes")
    assert (text, len(left)) == (program(after or before), after is None)


def test_copies(cases):
    cases(
        "collective-on-temporary",
        """
        def f(loss, n, w, config, seed):
            dist.all_reduce(loss.detach().clone())  # !
            dist.all_reduce(loss / n)  # !
            dist.all_reduce(torch.tensor(n).cuda())  # !
            dist.all_reduce(torch.stack([loss, w]))  # !
            dist.all_reduce(w.t().contiguous())  # !
            dist.all_reduce(w[w > 0])  # !
            dist.all_gather([torch.empty_like(w) for _ in range(n)], w)  # !
            dist.broadcast_object_list([config], src=0)  # !
            dist.broadcast(torch.tensor([seed]), src=0)  # !
            return config, seed
        def g(batches):
            device = torch.device("cuda", 0)
            seen = torch.zeros(1)
            for batch in batches:
                seen += len(batch)
            dist.all_reduce(seen.to(device))  # !
            dist.all_reduce(seen.to(torch.float64))  # !
            copy = seen.clone()
            dist.all_reduce(copy)  # !
            return seen
        def h(count):
            dist.all_reduce(count.float())  # !
        h(torch.tensor(3))
        # ---
        def f(w, parts, n, rank, device):
            dist.all_reduce(w.data[:2].view(-1))
            dist.all_reduce(w.float())
            dist.all_reduce(w.to(device).contiguous())
            dist.all_reduce(w.reshape(-1))
            dist.all_reduce(torch.zeros(1).cuda())
            dist.all_reduce(torch.tensor([1.0], device=device))
            dist.all_reduce(torch.from_numpy(n))
            dist.all_gather(parts, w.clone())
            dist.all_gather(list(w.chunk(n)), parts)
            dist.send(w * 2, 1)
            if rank == 0:
                dist.broadcast(torch.tensor(n), 0)
            ones = torch.ones(2)
            dist.all_reduce(ones.float())
            dist.all_reduce(ones.cpu())
            dist.all_reduce(ones.to("cpu"))
            dist.all_reduce(kept := w.clone())
            copy = w.clone()
            dist.all_reduce(copy)
            print(copy, w, n)
            return dist.all_reduce(w / 2, async_op=True).get_future()
    """,
    )


def test_aliased_lists(cases):
    cases(
        "aliased-gather-list",
        """
        def slots(t, n):
            return n * [t.new_zeros(2)]  # !
        class Gatherer:
            def __init__(self, n):
                self.parts = [torch.zeros(1)] * n  # !
            def run(self, t):
                dist.all_gather(self.parts, t)
        def f(t, n, rank):
            dist.all_gather(slots(t, n), t)
            parts = [t for _ in range(n)] if rank == 0 else None  # !
            dist.gather(t, gather_list=parts)
            dist.all_to_all([t, t], [t] * n)  # !
            grown = []
            for _ in range(n):
                grown.append(t)  # !
            dist.all_gather(grown, t)
        # ---
        def f(t, n, buffers):
            parts = [t] * n
            for i in range(n):
                parts[i] = torch.empty_like(t)
            dist.all_gather(parts, t)
            dist.scatter(t, [t] * n)
            dist.all_gather([buffers[i] for i in range(n)], t)
            dist.all_gather([each for each in buffers], t)
            dist.all_gather_object([{}] * n, t)
            other = [t] * n
            other = [each.clone() for each in other]
            dist.all_gather(other, t)
    """,
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[torch.zeros(2).cuda()] * (n + 1)", "[torch.zeros(2).cuda() for _ in range(n + 1)]"),
        ("n * [_]", "[_.clone() for __ in range(n)]"),
        ("[t for i in range(n)]", "[t.clone() for i in range(n)]"),
        ("[t, t]", "[t.clone(), t.clone()]"),
        ("[t.cuda()] * n", None),
        ("[t  # one each\n] * n", None),
    ],
)
def test_fix_of_an_aliased_list(fixed, before, after):
    program = "parts = {}\ndist.all_gather(parts, t)\n".format
    text, left = fixed("CDL214", program(before), "--unsafe-fixes")
    assert (text, len(left)) == (program(after or before), after is None)
