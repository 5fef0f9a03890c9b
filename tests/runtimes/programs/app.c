volatile long sink;

__attribute__((noinline)) void churn(void) {
    for (long i = 0; i < 1000000; i++) sink += i;
}

__attribute__((noinline)) void plantedCaller(void) {
    for (int round = 0; round < 800; round++) churn();
}

int main(void) {
    plantedCaller();
    return 0;
}
