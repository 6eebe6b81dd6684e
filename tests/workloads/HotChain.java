import java.util.zip.Adler32;

/**
 * Runs outer > middle > one of three > leaf, and outer > digest > native code, until it is killed.
 * The methods are so small that most samples fall where no frame has been set up. Run with
 * -XX:-Inline, because a perf map does not tell of inlined methods.
 */
public class HotChain {
    interface Step {
        int apply(int x);
    }

    static class First implements Step {
        public int apply(int x) { return leaf(x) + 1; }
    }

    static class Second implements Step {
        public int apply(int x) { return leaf(x) + 2; }
    }

    static class Third implements Step {
        public int apply(int x) { return leaf(x) + 3; }
    }

    static final Step[] STEPS = {new First(), new Second(), new Third()};
    static final byte[] BLOCK = new byte[1 << 14];
    static final Adler32 SUM = new Adler32();

    static int leaf(int x) {
        return x * 3;
    }

    static int middle(int x) {
        for (int i = 0; i < 2000; i++)
            x = STEPS[i % 3].apply(x);
        return x;
    }

    static void digest() {
        SUM.update(BLOCK, 0, BLOCK.length);
    }

    static int outer(int x) {
        digest();
        return middle(x) + 1;
    }

    public static void main(String[] arguments) {
        int x = 0;
        for (long round = 0;; round++) {
            x = outer(x);
            if (round == 20000)
                System.out.println("warm");
        }
    }
}
