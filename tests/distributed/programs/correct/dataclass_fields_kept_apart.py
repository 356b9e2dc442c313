from dataclasses import dataclass

import torch
import torch.distributed as dist


@dataclass
class Settings:
    process: int = 0
    log_every: int = 2


def main():
    dist.init_process_group("gloo")
    settings = Settings()
    settings.process = dist.get_rank()
    total = 0.0
    for step in range(4):
        if step % settings.log_every == 0:
            loss = torch.ones(())
            dist.all_reduce(loss)
            total += loss.item()
    print(total)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
