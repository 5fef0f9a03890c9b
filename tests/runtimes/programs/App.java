import java.util.function.LongUnaryOperator;

public class App {
    // A call with three targets is not inlined.
    static final LongUnaryOperator[] STEPS = {sum -> churn(sum), sum -> churn(sum + 1), sum -> churn(sum + 2)};

    static long churn(long sum) {
        for (int i = 0; i < 2000; i++) sum = sum * 31 ^ i;
        return sum;
    }

    static long plantedCaller(long sum) {
        for (LongUnaryOperator step : STEPS) sum = step.applyAsLong(sum);
        return sum;
    }

    public static void main(String[] arguments) {
        long sum = 0;
        for (int round = 0; round < 100000; round++) sum = plantedCaller(sum);
        System.out.println(sum);
    }
}
