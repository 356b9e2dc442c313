"""Gradients that a gather cuts, or that DistributedDataParallel never sees."""

import pytest

GATHER = """
def gather(t):
    parts = [torch.zeros_like(t) for _ in range(2)]
    dist.all_gather(parts, t){mark}
    {patch}
    return torch.cat(parts)
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(2, 2)
    def forward(self, x):
        return nn.functional.normalize(self.head(x))
def contrast(a, b):
    return nn.functional.cross_entropy(a @ b.T, labels)
model = {model}
{use}
"""
TRAIN = "z = model(x)\nloss = contrast(z, gather(z))\nscaler.scale(loss).backward()"


@pytest.mark.parametrize(
    "model",
    [
        "Net()",
        "DDP(Net().to(rank))",
        "nn.Linear(2, 2).cuda()",
        "build(); SGD(model.parameters())",
    ],
)
def test_a_gather_on_the_way_to_a_loss(cases, model):
    cases("CDL215", GATHER.format(mark="  # !", patch="", model=model, use=TRAIN))


@pytest.mark.parametrize(
    ("patch", "use"),
    [
        ("parts[rank] = t", TRAIN),
        ("parts = parts[:rank] + [t] + parts[rank + 1 :]", TRAIN),
        ("parts = [t if i == rank else p for i, p in enumerate(parts)]", TRAIN),
        ("", "z = model(x)\ncontrast(z, gather(z.detach())).backward()"),
        ("", "with torch.no_grad():\n    k = model(x)\ncontrast(model(x), gather(k)).backward()"),
        ("", "z = model(x)\nprint(gather(z).mean().item())\n(z * gather(labels)).sum().backward()"),
        ("", "z = model(x)\n(z.sum() / gather(z).shape[0]).backward()"),
        ("", "teacher = Net()\ncontrast(model(x), gather(teacher(x))).backward()"),
        (
            "",
            "key = Net()\nkey.requires_grad_(False)\ncontrast(model(x), gather(key(x))).backward()",
        ),
    ],
)
def test_a_gather_that_cuts_nothing(cases, patch, use):
    cases("CDL215", GATHER.format(mark="", patch=patch, model="Net()", use=use))


def test_other_gathers(cases):
    cases(
        "CDL215",
        """
        x = torch.ones(2, requires_grad=True)
        out = torch.empty(4)
        dist.all_gather_into_tensor(out, x * 2)  # !
        (out * x.sum()).sum().backward()
        # ---
        class Gather(torch.autograd.Function):
            @staticmethod
            def forward(ctx, t):
                parts = [torch.zeros_like(t) for _ in range(2)]
                dist.all_gather(parts, t)
                return torch.cat(parts)
        Gather.apply(torch.ones(2, requires_grad=True)).sum().backward()
        # ---
        def for_inference(t):
            out = torch.empty(4)
            dist.all_gather_into_tensor(out, t)
            return out
        for_inference(torch.ones(2, requires_grad=True)).sum().backward()
    """,
    )


def test_bypasses(cases):
    cases(
        "ddp-bypassed",
        """
        net = nn.Linear(2, 2)
        wrapped = DDP(net.to(rank))
        optimizer = torch.optim.SGD(wrapped.parameters())
        for x in data:
            criterion(net(x), y).backward()  # !
        # ---
        class Trainer:
            def __init__(self, model):
                self.model = DDP(model)
            def step(self, x):
                loss = self.model.module.training_loss(x)  # !
                loss.backward()
            @torch.no_grad()
            def evaluate(self, x):
                return self.model.module(x)
        # ---
        def epoch(model, data):
            for x in data:
                loss = model(x).sum()  # !
                loss.backward()
        def main(model, distributed):
            bare = model
            if distributed:
                model = DDP(model)
                bare = model.module
            epoch(bare, data)
        # ---
        def unwrap(model):
            return model.module if hasattr(model, "module") else model
        model = DDP(build())
        unwrap(model)(x).sum().backward()  # !
        # ---
        def wrap(model):
            return DDP(model)
        net = build()
        wrapped = wrap(net)
        net(x).sum().backward()  # !
        # ---
        class Trainer:
            def __init__(self):
                self.net = build()
                self.wrapped = DDP(self.net)
            def step(self, x):
                self.net(x).sum().backward()  # !
    """,
    )


def test_no_bypass(cases):
    cases(
        "ddp-bypassed",
        """
        def training_step(x):
            model = DDP(build())
            return x, model.module.collect_logs()
        # ---
        net = build()
        net(x).sum().backward()
        model = DDP(net) if distributed else net
        out = model(x)
        (model.module.loss(out) + sum(p.norm() for p in net.parameters())).backward()
        print(net(x).sum().item())
        # ---
        model = DDP(build())
        for i, x in enumerate(data):
            if i % 4:
                model.module(x).sum().backward()
            else:
                model(x).sum().backward()
        # ---
        model = DDP(build())
        model.module(x).sum().backward()
        for p in model.parameters():
            dist.all_reduce(p.grad)
        # ---
        net = build()
        if distributed:
            wrapped = DDP(net)
        if distributed:
            wrapped(x).sum().backward()
        else:
            net(x).sum().backward()
        # ---
        generator, critic = DDP(nn.Linear(2, 2)), DDP(nn.Linear(2, 1))
        def critic_step(x):
            critic(x).sum().backward()
        def generator_step(z):
            critic.module(generator(z)).sum().backward()
        # ---
        def run(model, x):
            return model(x).sum()
        model = DDP(build())
        run(model, x).backward()
        print(run(model.module, x))
        # ---
        def run(model, x, training):
            loss = model(x).sum()
            if training:
                loss.backward()
        model = DDP(build())
        run(model, x, True)
        run(model.module, x, False)
        # ---
        def pretrain():
            net(x).sum().backward()
        net = build()
        pretrain()
        wrapped = DDP(net)
        # ---
        class Trainer:
            def __init__(self, net):
                self.model = net
                self.model = DDP(self.model)
            def step(self, x):
                self.model(x).sum().backward()
    """,
    )
