using System.Runtime.CompilerServices;

static class App
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long churn(long sum)
    {
        for (int i = 0; i < 1000000; i++) sum = sum * 31 ^ i;
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long work(long sum)
    {
        // A method with a loop always gets a frame pointer.
        for (int round = 0; round < 10; round++) sum = churn(sum);
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long plantedCaller()
    {
        long sum = 0;
        for (int round = 0; round < 25; round++) sum = work(sum);
        return sum;
    }

    static void Main() => System.Console.WriteLine(plantedCaller());
}
