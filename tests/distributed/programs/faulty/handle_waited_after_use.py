import torch
import torch.distributed as dist


def main():
    dist.init_process_group("gloo")
    gate = dist.FileStore("gate", 2)
    if dist.get_rank() == 1:
        gate.wait(["printed"])
    seen = torch.tensor(2.0)
    pending = dist.all_reduce(seen, async_op=True)  # expect: async-not-waited
    print(seen.item())
    gate.set("printed", "")
    pending.wait()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
