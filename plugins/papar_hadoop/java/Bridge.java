package papar;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.Closeable;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Answers the requests of a Python process; see bridge.py. These are the ones about files. */
class Bridge implements Closeable {
  final Configuration conf;
  private final DataInputStream requests;
  private final DataOutputStream replies;
  private final Map<String, OutputStream> writing = new HashMap<>();
  private String readingPath;
  private FSDataInputStream reading;

  Bridge(Configuration conf, InputStream requests, OutputStream replies) {
    this.conf = conf;
    this.requests = new DataInputStream(new BufferedInputStream(requests));
    this.replies = new DataOutputStream(new BufferedOutputStream(replies));
  }

  /** Returns null once the other side has hung up. */
  byte[][] receive() throws IOException {
    try {
      byte[][] fields = new byte[requests.readInt()][];
      for (int i = 0; i < fields.length; i++) {
        requests.readFully(fields[i] = new byte[requests.readInt()]);
      }
      return fields;
    } catch (EOFException end) {
      return null;
    }
  }

  void reply(byte[][] request) throws IOException {
    String problem = "";
    Object[] fields = {};
    try {
      fields = answer(text(request[0]), request);
    } catch (Exception error) {
      error.printStackTrace();
      problem = error.getMessage() == null ? error.toString() : error.getMessage();
    }
    replies.writeInt(1 + fields.length);
    send(problem);
    for (Object field : fields) {
      send(field);
    }
    replies.flush();
  }

  Object[] answer(String verb, byte[][] request) throws Exception {
    String name = text(request[1]);
    Path path = new Path(name);
    FileSystem files = path.getFileSystem(conf);
    switch (verb) {
      case "read":
        if (!name.equals(readingPath)) {
          close();
          reading = files.open(path);
          readingPath = name;
        }
        byte[] content = new byte[(int) number(request[3])];
        reading.readFully(number(request[2]), content);
        return fields(content);
      case "append":
        if (!writing.containsKey(name)) {
          writing.put(name, files.create(path));
        }
        writing.get(name).write(request[2]);
        return fields();
      case "close":
        writing.remove(name).close();
        return fields();
      case "size":
        return fields(files.exists(path) ? files.getFileStatus(path).getLen() : -1);
      default:
        throw new IllegalArgumentException("there is no request " + verb);
    }
  }

  @Override
  public void close() throws IOException {
    if (readingPath != null) {
      readingPath = null;
      reading.close();
    }
  }

  interface Work {
    void run() throws Exception;
  }

  static Thread daemon(Work work) {
    Thread thread =
        new Thread(
            () -> {
              try {
                work.run();
              } catch (Exception error) {
                error.printStackTrace();
              } catch (Error error) {
                error.printStackTrace();
                Runtime.getRuntime().halt(1);
              }
            });
    thread.setDaemon(true);
    thread.start();
    return thread;
  }

  static Object[] fields(Object... fields) {
    return fields;
  }

  static String text(byte[] field) {
    return new String(field, StandardCharsets.UTF_8);
  }

  static long number(byte[] field) {
    return Long.parseLong(text(field));
  }

  private void send(Object field) throws IOException {
    byte[] bytes =
        field instanceof byte[]
            ? (byte[]) field
            : String.valueOf(field).getBytes(StandardCharsets.UTF_8);
    replies.writeInt(bytes.length);
    replies.write(bytes);
  }
}
