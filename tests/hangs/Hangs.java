// Hangs in the way that its first argument names. The second is a port or a path.
import java.io.RandomAccessFile;
import java.net.Socket;
import java.util.concurrent.Phaser;
import java.util.concurrent.locks.ReentrantLock;

public class Hangs {
    static final Phaser both = new Phaser(2);
    static final ReentrantLock one = new ReentrantLock(), other = new ReentrantLock();

    static void lock(ReentrantLock first, ReentrantLock second) {
        first.lock();
        both.arriveAndAwaitAdvance();
        second.lock();
    }

    public static void main(String[] word) throws Exception {
        switch (word[0]) {
            case "socket":
                new Socket("127.0.0.1", Integer.parseInt(word[1])).getInputStream().read();
                break;
            case "file":
                new RandomAccessFile(word[1], "rw").getChannel().lock();
                break;
            case "locks":
                new Thread(() -> lock(one, other)).start();
                lock(other, one);
                break;
            default:
                Thread.sleep(999000);
        }
    }
}
