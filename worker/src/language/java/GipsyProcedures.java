import java.io.File;
import java.io.IOException;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Finds and calls what a name means: a method, a class, `Class.method`, `.method()` or `.field`. */
final class GipsyProcedures {
    /** The class that holds free methods and fields, and then the user's classes too. */
    static final String WRAPPER = "GipsyProgram";
    static final String LOADER = "program";

    private final ClassLoader loader;
    private final String fileName;
    /** The binary names of the user's top-level classes, by their simple names. */
    private final Map<String, String> classes = new TreeMap<>();
    private final List<String> binaryNames = new ArrayList<>();
    private final Map<String, List<Executable>> overloads = new HashMap<>();

    GipsyProcedures(File folder, String fileName) throws IOException {
        this.fileName = fileName;
        loader = new URLClassLoader(LOADER, new URL[] {folder.toURI().toURL()}, getClass().getClassLoader());
        Thread.currentThread().setContextClassLoader(loader);
        for (String file : folder.list()) {
            String name = file.substring(0, file.lastIndexOf('.')), simple = GipsyHost.withoutWrapper(name);
            binaryNames.add(name);
            if (!simple.contains("$")) classes.put(simple, name);
        }
    }

    static boolean isUsers(Class<?> type) {
        return type.getClassLoader() != null && LOADER.equals(type.getClassLoader().getName());
    }

    /** Gives the free fields their values. */
    void initialize() throws ClassNotFoundException {
        if (classes.containsKey(WRAPPER)) Class.forName(WRAPPER, true, loader);
    }

    /** The user's classes, nested ones too, in a fixed order. This does not initialize them. */
    List<Class<?>> allClasses() throws ClassNotFoundException {
        Collections.sort(binaryNames);
        List<Class<?>> all = new ArrayList<>();
        for (String name : binaryNames) all.add(Class.forName(name, false, loader));
        return all;
    }

    Object call(String name, List<?> arguments) throws Exception {
        Object receiver = null;
        if (name.startsWith(".")) {
            receiver = arguments.get(0);
            if (!name.endsWith("()")) return field(receiver, name.substring(1));
            arguments = arguments.subList(1, arguments.size());
        }
        String key = receiver == null ? name : receiver.getClass().getName() + name;
        List<Executable> candidates = overloads.get(key);
        if (candidates == null) {
            candidates = receiver == null ? procedures(name) : members(receiver.getClass(), name);
            overloads.put(key, candidates);
        }
        GipsyArguments chosen = GipsyArguments.choose(candidates, arguments);
        if (chosen.target instanceof Constructor) return ((Constructor<?>) chosen.target).newInstance(chosen.values);
        if (receiver == null && !Modifier.isStatic(chosen.target.getModifiers())) {
            receiver = call(chosen.target.getDeclaringClass().getSimpleName(), List.of());
        }
        Method method = (Method) chosen.target;
        Object result = method.invoke(receiver, chosen.values);
        return method.getReturnType() == void.class ? Boolean.TRUE : result;
    }

    private Class<?> load(String name) throws ClassNotFoundException {
        return Class.forName(classes.get(name), false, loader);
    }

    /** A bare name is a free method, else a class, else a method of any class in the file. */
    private List<Executable> procedures(String name) throws Exception {
        int dot = name.indexOf('.');
        String owner = dot < 0 ? WRAPPER : name.substring(0, dot);
        List<Executable> found = new ArrayList<>();
        if (classes.containsKey(owner)) addMethods(load(owner), name.substring(dot + 1), found);
        if (found.isEmpty() && classes.containsKey(name)) {
            if (Modifier.isAbstract(load(name).getModifiers()) || load(name).isEnum()) {
                throw new GipsyHost.Refusal('E', name + " is abstract or an enum, and cannot be constructed");
            }
            for (Constructor<?> each : load(name).getDeclaredConstructors()) {
                if (!each.isSynthetic() && each.trySetAccessible()) found.add(each);
            }
        }
        // The class that the file is named for comes before its neighbours.
        String stem = new File(fileName).getName().replaceFirst("\\.java$", "");
        if (found.isEmpty() && classes.containsKey(stem)) addMethods(load(stem), name, found);
        for (String each : classes.keySet()) if (found.isEmpty()) addMethods(load(each), name, found);
        if (found.isEmpty()) throw new GipsyHost.Refusal('U', fileName + " defines no Java method " + name);
        return found;
    }

    private static List<Executable> members(Class<?> type, String call) throws GipsyHost.Refusal {
        String name = call.substring(1, call.length() - 2);
        List<Executable> found = new ArrayList<>();
        addMethods(type, name, found);
        if (found.isEmpty()) throw new GipsyHost.Refusal('E', type.getSimpleName() + " has no method " + name);
        return found;
    }

    /** Adds those of a type and its supertypes that can be called, and are not overridden. */
    private static void addMethods(Class<?> type, String name, List<Executable> found) {
        if (type == null) return;
        methods:
        for (Method method : type.getDeclaredMethods()) {
            if (!method.getName().equals(name) || method.isSynthetic() || !method.trySetAccessible()) continue;
            for (Executable known : found) {
                if (Arrays.equals(known.getParameterTypes(), method.getParameterTypes())) continue methods;
            }
            found.add(method);
        }
        addMethods(type.getSuperclass(), name, found);
        for (Class<?> each : type.getInterfaces()) addMethods(each, name, found);
    }

    private static Object field(Object receiver, String name) throws Exception {
        for (Class<?> type = receiver.getClass(); type != null; type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                if (field.getName().equals(name) && field.trySetAccessible()) return field.get(receiver);
            }
        }
        throw new GipsyHost.Refusal('E', receiver.getClass().getSimpleName() + " has no field " + name);
    }
}
