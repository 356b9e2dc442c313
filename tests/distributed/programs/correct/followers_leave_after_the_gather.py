import torch
import torch.distributed as dist


def export(shard):
    leader = dist.get_rank() == 0
    shards = [torch.empty(1) for _ in range(dist.get_world_size())] if leader else None
    dist.gather(shard, shards, dst=0)
    if not leader:
        return
    print(torch.cat(shards).tolist())


def main():
    dist.init_process_group("gloo")
    export(torch.tensor([float(dist.get_rank())]))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
