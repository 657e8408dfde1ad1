import java.lang.reflect.Field;
import java.lang.reflect.GenericArrayType;
import java.lang.reflect.Modifier;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.security.SecureRandom;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;

/** Seeds each `Random` that the user's static fields hold before a call. See docs/random-numbers.md. */
final class GipsyRandom {
    /** Each generator, with what it would have drawn next when loading ended. */
    private final Map<Random, Long> bases = new IdentityHashMap<>();
    /** The fields to which a call could assign another generator, with the one that they had. */
    private final Map<Field, Object> assignable = new HashMap<>();

    /** Initializes the classes whose static fields may hold a generator, and no others. */
    void find(List<Class<?>> classes) {
        Deque<Object> pending = new ArrayDeque<>();
        for (Class<?> type : classes) {
            for (Field field : fieldsOf(type)) {
                if (!Modifier.isStatic(field.getModifiers()) || !mayHold(field.getGenericType(), new HashSet<>())) continue;
                Object value = GipsyObjects.read(field, null);
                if (value != null) pending.add(value);
                if (value instanceof Random && !Modifier.isFinal(field.getModifiers())) assignable.put(field, value);
            }
        }
        Set<Object> seen = Collections.newSetFromMap(new IdentityHashMap<>());
        while (!pending.isEmpty()) {
            Object value = pending.remove();
            if (!seen.add(value) || value instanceof SecureRandom || value instanceof ThreadLocalRandom) continue;
            if (value instanceof Random) bases.put((Random) value, ((Random) value).nextLong());
            for (Object part : parts(value)) if (part != null && !GipsyObjects.isScalar(part)) pending.add(part);
        }
    }

    void seed(long seed) throws IllegalAccessException {
        if (bases.isEmpty()) return;
        for (Map.Entry<Field, Object> field : assignable.entrySet()) field.getKey().set(null, field.getValue());
        for (Map.Entry<Random, Long> base : bases.entrySet()) base.getKey().setSeed(mix(base.getValue() ^ mix(seed)));
    }

    /** The last step of the SplitMix64 algorithm, after which each bit depends on all. */
    private static long mix(long bits) {
        bits = (bits ^ bits >>> 30) * 0xbf58476d1ce4e5b9L;
        bits = (bits ^ bits >>> 27) * 0x94d049bb133111ebL;
        return bits ^ bits >>> 31;
    }

    private static Field[] fieldsOf(Class<?> type) {
        return GipsyProcedures.isUsers(type) ? type.getDeclaredFields() : new Field[0];
    }

    private static boolean mayHold(Type type, Set<Type> seen) {
        if (type == null || type == Object.class || !seen.add(type)) return false;
        if (type instanceof GenericArrayType) return mayHold(((GenericArrayType) type).getGenericComponentType(), seen);
        if (type instanceof ParameterizedType) {
            for (Type argument : ((ParameterizedType) type).getActualTypeArguments()) if (mayHold(argument, seen)) return true;
            return mayHold(((ParameterizedType) type).getRawType(), seen);
        }
        if (!(type instanceof Class)) return false;
        Class<?> plain = (Class<?>) type;
        if (Random.class.isAssignableFrom(plain) || plain.isAssignableFrom(Random.class)) return true;
        for (Field field : fieldsOf(plain)) {
            if (!Modifier.isStatic(field.getModifiers()) && mayHold(field.getGenericType(), seen)) return true;
        }
        return mayHold(plain.isArray() ? plain.getComponentType() : plain.getSuperclass(), seen);
    }

    private static Collection<?> parts(Object value) {
        if (value instanceof Object[]) return Arrays.asList((Object[]) value);
        if (value instanceof Collection) return (Collection<?>) value;
        if (value instanceof Map) return ((Map<?, ?>) value).values();
        List<Object> parts = new ArrayList<>();
        for (Class<?> type = value.getClass(); type != null; type = type.getSuperclass()) {
            for (Field field : fieldsOf(type)) {
                if (Modifier.isStatic(field.getModifiers())) continue;
                parts.add(GipsyObjects.read(field, value));
            }
        }
        return parts;
    }
}
