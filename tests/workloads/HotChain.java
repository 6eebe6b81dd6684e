import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.zip.Deflater;

/**
 * HotChain SECONDS: a chain of methods, with native code below it. Run with -XX:-Inline, because a
 * perf map does not tell of inlined methods.
 */
public class HotChain {
    static final byte[] BLOCK = new byte[1 << 16];
    static final Deflater DEFLATER = new Deflater();
    static final byte[] OUTPUT = new byte[1 << 10];

    static int leaf(int x) {
        for (int i = 0; i < 20000; i++)
            x = x * 31 + (x >> 7) + i;
        return x;
    }

    static int compress() {
        DEFLATER.reset();
        DEFLATER.setInput(BLOCK);
        DEFLATER.finish();
        return DEFLATER.deflate(OUTPUT);
    }

    static int middle(int x) {
        for (int i = 0; i < 10; i++)
            x = leaf(x);
        return x + compress();
    }

    static int outer(int x) {
        return middle(x) + 1;
    }

    static void runFor(double seconds) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        double end = threads.getCurrentThreadCpuTime() + seconds * 1e9;
        for (int x = 0; threads.getCurrentThreadCpuTime() < end;)
            x = outer(x);
    }

    public static void main(String[] arguments) {
        runFor(0.5);
        System.out.println("warm");
        runFor(Double.parseDouble(arguments[0]));
    }
}
