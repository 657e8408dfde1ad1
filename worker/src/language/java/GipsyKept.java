import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A large value that many calls share. No call may see what another has done to it. */
final class GipsyKept {
    private static final long HOLDS_OBJECT = -1;
    private static final Map<Integer, GipsyKept> ALL = new HashMap<>();

    private final long depth;
    /** The value as it was sent, until it turns out that one decoding can serve every call. */
    private ByteBuffer sent;
    private Object value;

    private GipsyKept(long depth, ByteBuffer sent) {
        this.depth = depth;
        this.sent = sent;
    }

    static void keep(ByteBuffer request) throws Exception {
        int number = ((Long) GipsyArguments.decode(request)).intValue();
        ALL.put(number, new GipsyKept((Long) GipsyArguments.decode(request), request));
    }

    static Object forCall(int number) throws Exception {
        GipsyKept kept = ALL.get(number);
        if (kept.sent == null) return kept.value;
        Object decoded = GipsyArguments.decode(kept.sent.duplicate().order(kept.sent.order()));
        if (kept.depth != HOLDS_OBJECT && !holdsBytes(decoded)) {
            kept.value = decoded;
            kept.sent = null;
        }
        return decoded;
    }

    /** Arrays and records are copied as they become parameters, but bytes are passed as they are. */
    private static boolean holdsBytes(Object value) {
        if (value instanceof List || value instanceof Map) {
            for (Object member : value instanceof Map ? ((Map<?, ?>) value).values() : (List<?>) value) {
                if (holdsBytes(member)) return true;
            }
        }
        return value instanceof byte[];
    }
}
