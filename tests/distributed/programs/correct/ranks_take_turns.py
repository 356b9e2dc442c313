import torch.distributed as dist


def main():
    dist.init_process_group("gloo")
    for turn in range(dist.get_world_size()):
        if turn == dist.get_rank():
            print("turn", turn)
        dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
