def churn(total):
    for i in range(100_000):
        total = (total * 31 ^ i) & 0xFFFF
    return total


def plantedCaller():
    return [churn(number) for number in range(40)]


print(sum(plantedCaller()))
