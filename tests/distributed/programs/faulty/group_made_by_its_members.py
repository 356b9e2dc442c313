import torch.distributed as dist


def make_groups(layout):
    mine = []
    for members in layout:
        if dist.get_rank() in members:
            mine.append(dist.new_group(members))  # expect: new-group-subset
    return mine


def main():
    dist.init_process_group("gloo")
    groups = make_groups([[1], [0, 1]])
    dist.barrier(group=groups[-1])
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
