import torch
import torch.distributed as dist


def gather_labels(labels):
    scratch = labels.new_empty(labels.shape)
    slots = [scratch for _ in range(dist.get_world_size())]  # expect: aliased-gather-list
    dist.all_gather(tensor_list=slots, tensor=labels)
    return torch.cat(slots)


def main():
    dist.init_process_group("gloo")
    print(gather_labels(torch.tensor([dist.get_rank()])).tolist())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
