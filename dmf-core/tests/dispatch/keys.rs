//! The fleet key and its file.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::thread;

use dmf_core::FleetKey;
use dmf_core::key::KeyError;

#[test]
fn those_who_race_to_make_the_key_file_all_get_one_private_key() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("gipsy").join("key");
    let keys = thread::scope(|scope| {
        let racers = [(); 8].map(|()| scope.spawn(|| FleetKey::from_file(&path).unwrap()));
        racers.map(|racer| racer.join().unwrap())
    });
    assert!(keys.iter().all(|key| *key == keys[0]));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    assert_eq!(FleetKey::from_text(&fs::read_to_string(&path).unwrap()).unwrap(), keys[0]);
    assert_ne!(FleetKey::from_file(&folder.path().join("other")).unwrap(), keys[0]);
}

#[test]
fn a_key_file_that_others_can_read_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("key");
    FleetKey::from_file(&path).unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o644)).unwrap();
    assert!(FleetKey::from_file(&path).unwrap_err().to_string().contains("chmod 600"));
}

#[test]
fn a_key_needs_sixteen_characters_and_ignores_what_editors_add() {
    assert!(matches!(FleetKey::from_text("ééééééééééééééé\n"), Err(KeyError::TooShort(_))));
    let key = FleetKey::from_text("0123456789abcdef").unwrap();
    assert_eq!(FleetKey::from_text("\u{feff}0123456789abcdef\r\n").unwrap(), key);
    assert_eq!(format!("{key:?}"), format!("FleetKey({})", key.fingerprint()));
}
