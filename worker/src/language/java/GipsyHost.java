import java.io.BufferedInputStream;
import java.io.File;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/**
 * The Java host: it calls the classes in the folder that its argument names. It follows
 * docs/host-protocol.md, and needs Java 11 or later. It uses no lambdas, which would slow its start.
 */
final class GipsyHost {
    private static final long VERSION = 3;
    private static final int TOKENS = 3, SOCKET = 4, MAX_CAUSE = 1000, MAX_FRAMES = 64, MAX_CAUSES = 8;

    /** A call that cannot be made or answered, through no exception of the user's. */
    static final class Refusal extends Exception {
        private static final long serialVersionUID = 1;
        final char kind;

        Refusal(char kind, String message) {
            super(message, null, false, false);
            this.kind = kind;
        }
    }

    private final InputStream tokens = new FileInputStream(descriptor(TOKENS));
    private final InputStream requests = new BufferedInputStream(new FileInputStream(descriptor(SOCKET)));
    private final OutputStream replies = new FileOutputStream(descriptor(SOCKET));
    private final OutputStream output = new FileOutputStream(FileDescriptor.err);
    private final GipsyReply reply = new GipsyReply();
    private final GipsyRandom generators = new GipsyRandom();
    private final byte[] mark;
    private final File source;
    private final GipsyProcedures procedures;
    /** Why the program did not load. */
    private String failure;

    private GipsyHost(File classes) throws Exception {
        List<?> load = (List<?>) GipsyArguments.decode(request());
        if (!load.get(0).equals(VERSION)) {
            throw new IOException("this host speaks version " + VERSION + " of the protocol, not " + load.get(0));
        }
        mark = (byte[]) load.get(1);
        source = new File(new String((byte[]) load.get(2), StandardCharsets.UTF_8));
        procedures = new GipsyProcedures(classes, (String) load.get(3));
        try {
            procedures.initialize();
            generators.find(procedures.allClasses());
        } catch (Throwable error) {
            failure = trace(error.getCause() == null ? error : error.getCause());
        }
        reply.begin('L').send(replies, 0);
    }

    public static void main(String[] arguments) throws Exception {
        printInUtf8();
        GipsyOrder.stopShuffling();
        GipsyHost host = new GipsyHost(new File(arguments[0]));
        while (true) host.serve(host.request());
    }

    /** Unbuffered too, so that output comes before its call's mark and survives a crash. */
    static void printInUtf8() {
        OutputStream pipe = new FileOutputStream(FileDescriptor.out);
        PrintStream stream = new PrintStream(pipe, true, StandardCharsets.UTF_8) {
            /** A procedure that closes its PrintWriter must not silence later ones. */
            @Override
            public void close() {}
        };
        System.setOut(stream);
        System.setErr(stream);
    }

    private static FileDescriptor descriptor(int number) throws ReflectiveOperationException {
        FileDescriptor descriptor = new FileDescriptor();
        Field field = FileDescriptor.class.getDeclaredField("fd");
        field.setAccessible(true);
        field.setInt(descriptor, number);
        return descriptor;
    }

    /** Exits at the end of the socket, whatever threads the user has left running. */
    private ByteBuffer request() throws IOException {
        return receive(receive(4).getInt());
    }

    private ByteBuffer receive(int length) throws IOException {
        byte[] bytes = new byte[length];
        if (requests.readNBytes(bytes, 0, length) < length) System.exit(0);
        return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    }

    private void serve(ByteBuffer batch) throws Exception {
        String name = (String) GipsyArguments.decode(batch);
        if (name.isEmpty()) {
            GipsyKept.keep(batch);
            return;
        }
        GipsyArguments.decode(batch);
        do {
            int end = batch.getInt() + batch.position();
            long began = System.nanoTime();
            call(name, batch);
            long took = System.nanoTime() - began;
            batch.position(end);
            System.out.flush();
            output.write(mark);
            reply.send(replies, took);
        } while (batch.hasRemaining() && takeToken());
        if (batch.hasRemaining()) reply.begin('S').send(replies, 0);
    }

    private boolean takeToken() {
        try {
            return tokens.read() >= 0;
        } catch (IOException empty) {
            return false;
        }
    }

    private void call(String name, ByteBuffer batch) {
        try {
            if (failure != null) throw new Refusal('U', failure);
            generators.seed(batch.getLong());
            Object result = procedures.call(name, (List<?>) GipsyArguments.decode(batch));
            reply.begin('V').result(name, result);
        } catch (Refusal refusal) {
            reply.begin(refusal.kind).message(refusal.getMessage()).message("");
        } catch (Throwable thrown) {
            Throwable error = thrown instanceof InvocationTargetException ? thrown.getCause() : thrown;
            if (error instanceof ExceptionInInitializerError && error.getCause() != null) error = error.getCause();
            String cause = withoutWrapper(error.toString()).split("\n", 2)[0];
            if (cause.length() > MAX_CAUSE) cause = cause.substring(0, MAX_CAUSE) + "...";
            reply.begin('E').message(cause).message(trace(error));
        }
    }

    /** A stack trace that ends at the user's outermost frame, with paths that the worker translates. */
    private String trace(Throwable error) {
        List<String> lines = new ArrayList<>();
        for (int depth = 0; error != null && depth < MAX_CAUSES; depth++, error = error.getCause()) {
            lines.add((depth == 0 ? "" : "Caused by: ") + error);
            StackTraceElement[] frames = error.getStackTrace();
            int count = frames.length;
            while (count > 0 && !isUsers(frames[count - 1])) count--;
            for (int index = 0; index < Math.min(count, MAX_FRAMES); index++) {
                StackTraceElement frame = frames[index];
                String place = new File(source.getParent(), "" + frame.getFileName()) + ":" + frame.getLineNumber();
                String method = frame.getClassName() + "." + frame.getMethodName();
                lines.add("\tat " + (isUsers(frame) ? method + "(" + place + ")" : frame.toString()));
            }
            if (count > MAX_FRAMES) lines.add("\t... " + (count - MAX_FRAMES) + " more");
        }
        return withoutWrapper(String.join("\n", lines));
    }

    private static boolean isUsers(StackTraceElement frame) {
        return GipsyProcedures.LOADER.equals(frame.getClassLoaderName());
    }

    /** Drops the name of the class that holds free methods, which the user never wrote. */
    static String withoutWrapper(String text) {
        return text.replace(GipsyProcedures.WRAPPER + "$", "").replace(GipsyProcedures.WRAPPER + ".", "");
    }
}
