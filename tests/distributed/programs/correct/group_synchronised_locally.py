import torch
import torch.distributed as dist


def main():
    dist.init_process_group("gloo")
    if dist.get_rank() == 0:
        alone = dist.new_group([0], use_local_synchronization=True)
        value = torch.ones(())
        dist.all_reduce(value, group=alone)
        print(value.item())
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
