import time

import torch
import torch.distributed as dist


def main():
    dist.init_process_group("gloo")
    time.sleep(2 * dist.get_rank())
    seen = torch.tensor(2.0)
    pending = dist.all_reduce(seen, async_op=True)  # expect: async-not-waited
    print(seen.item())
    pending.wait()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
