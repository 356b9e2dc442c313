RULE = "async-not-waited"


def test_handles_that_nothing_waits_for(cases):
    cases(
        RULE,
        """
        def f(t, peer, ops):
            dist.isend(t, peer)  # !
            request = dist.irecv(t, peer)  # !
            dist.batch_isend_irecv(ops)  # !
            work = dist.all_reduce(t, dist.ReduceOp.SUM, None, True)  # !
            work.wait
        # ---
        def f(model, optimizer):
            pending = []
            for p in model.parameters():
                pending.append(dist.all_reduce(p.grad, async_op=True))  # !
            print(len(pending))
            optimizer.step()
            dist.barrier()
        # ---
        def f(a, b, grads):
            work = dist.all_reduce(a, async_op=True)  # !
            work = dist.all_reduce(b, async_op=True)
            work.wait()
            for g in grads:
                work = dist.all_reduce(g, async_op=True)  # !
            work.wait()
        # ---
        def reduce(t, lazily=False):
            return dist.all_reduce(t, async_op=lazily)
        def f(t):
            reduce(t)
            reduce(t, lazily=True).wait()
            reduce(t, True)  # !
        # ---
        OVERLAP = True
        def f(grads):
            [dist.all_reduce(g, async_op=OVERLAP) for g in grads]  # !
    """,
    )


def test_tensors_used_before_the_wait(cases):
    cases(
        RULE,
        """
        def f(t):
            work = dist.all_reduce(t, async_op=True)  # !
            t /= 2
            work.wait()
        # ---
        def f(parts, t):
            work = dist.all_gather(parts, t, async_op=True)  # !
            whole = torch.cat(parts)
            work.wait()
        # ---
        def f(t):
            request = dist.isend(t, 1)  # !
            t.zero_()
            request.wait()
        # ---
        def f(out, into, peer):
            ops = [dist.P2POp(dist.isend, out, peer), dist.P2POp(dist.irecv, into, peer)]
            requests = dist.batch_isend_irecv(ops)  # !
            print(f"{into[0]}")
            for request in requests:
                request.wait()
        # ---
        def f(grads):
            works = []
            for g in grads:
                works.append(dist.all_reduce(g, async_op=True))  # !
                g.div_(2)
            [w.wait() for w in works]
        # ---
        def f(model):
            works = []
            for p in model.parameters():
                works.append(dist.all_reduce(p.grad, async_op=True))  # !
            for each in model.parameters():
                each.grad /= 2
            [w.wait() for w in works]
        # ---
        def f(t):
            request = dist.isend(t, 1)  # !
            t[0] = 1
            request.wait()
    """,
    )


def test_correct_programs(cases):
    cases(
        RULE,
        """
        class Bucket:
            def start(self, t, pending, **options):
                self.work = dist.all_reduce(t, async_op=True)
                pending.append(dist.all_reduce(t, async_op=True))
                keep(dist.isend(t, 1))
                dist.all_reduce(t, **options)
                yield dist.irecv(t, 1)
        def f(t, other):
            work = dist.all_reduce(t, async_op=True)
            print(t.shape, torch.zeros_like(t), t.size(0), other.sum())
            flat = t.view(-1)
            if work is not None:
                work.wait()
            return flat / 2
        def g(t):
            request = dist.isend(t, 1)
            print(t.sum())
            t = t + 1
            t.zero_()
            request.wait()
        def in_two_parts(large, small):
            works = []
            for g in large:
                works.append(dist.all_reduce(g, async_op=True))
            for g in small:
                g /= 2
            [w.wait() for w in works]
        def by_size(grads):
            works = []
            for g in grads:
                if g.numel() > 9:
                    works.append(dist.all_reduce(g, async_op=True))
            for g in grads:
                if g.numel() <= 9:
                    g /= 2
            [w.wait() for w in works]
        def h(grads):
            work = None
            for g in grads:
                if work:
                    work.wait()
                work = dist.all_reduce(g, async_op=True)
            work.wait()
        def i(t, rank):
            if rank:
                request = dist.irecv(t, 0)
            else:
                request = dist.isend(t, 1)
                print(t)
            while not request.is_completed():
                pass
            print(t)
        def j(t):
            dist.all_reduce(t, async_op=True)
            dist.barrier()
            print(t)
            dist.all_reduce(t, async_op=True)
            torch.cuda.synchronize()
            with dist._coalescing_manager():
                dist.all_reduce(t, async_op=True)
            return dist.all_reduce(t, async_op=True).get_future().then(print)
        def k(grads):
            works = {}
            for name, g in grads:
                works[name] = dist.all_reduce(g, async_op=True)
            for work in works.values():
                work.wait()
        def m(grads):
            works = [(g, dist.all_reduce(g, async_op=True)) for g in grads]
            for g, work in works:
                work.wait()
                g /= 2
        def n(ops, t):
            works = []
            works += dist.batch_isend_irecv(ops)
            works += [dist.isend(t, 1)]
            while works:
                works.pop().wait()
        def on_purpose(t):
            _ = dist.all_reduce(t, async_op=True)
            with pytest.raises(ValueError):
                dist.isend(t, -1)
        def recursive(t):
            return recursive(t) if t else dist.isend(t, 1)
        # ---
        dist.init_process_group("nccl")
        for g in grads:
            work = dist.all_reduce(g, async_op=True)
        work.wait()
    """,
    )


def test_a_handle_from_another_file(marked):
    marked(
        RULE,
        {
            "comm.py": "import torch.distributed as d\ndef start(t):\n    return d.irecv(t, 0)\n",
            "main.py": "from comm import start\nstart(x)  # !\nstart(y).wait()\n",
        },
    )
