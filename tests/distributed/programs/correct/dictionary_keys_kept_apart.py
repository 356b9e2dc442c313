import torch
import torch.distributed as dist


def main():
    dist.init_process_group("gloo")
    config = {"rank": dist.get_rank(), "epochs": 3, "evaluate": True}
    count = torch.ones((), dtype=torch.long)
    for _ in range(config["epochs"]):
        if config["evaluate"]:
            dist.all_reduce(count)
    if config["rank"] == 0:
        print(count.item())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
