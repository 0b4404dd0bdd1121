//! `--error` and `--time`.

use super::*;

#[test]
fn limits_of_error_and_time_end_where_a_count_repeats_the_run() {
    let price = "price put --spot 9 --strike 8 --rate 0.1 --volatility 0.2 --maturity 1";
    let report = unbroken(&format!("{price} --error 0.004"));
    let relative = report["price"]["error"].as_f64().unwrap() / report["price"]["value"].as_f64().unwrap();
    assert!((0.0025..=0.004).contains(&relative) && report["runner"]["reached_error"] == true, "{report:#}");
    assert_same("error", &report, &unbroken(&format!("{price} --paths {}", report["paths"])));
    assert_same("error", &run(&format!("{price} --error 0.004 --device all"), None).json(), &report);
    assert_eq!(unbroken(&format!("{price} --error 0.004 --paths 1e4"))["runner"]["reached_error"], false);

    let worthless = run(&format!("{} --error 0.01", price.replace("strike 8", "strike 1e-9")), None);
    let report: Value = serde_json::from_str(&worthless.stdout).unwrap();
    assert!(report["runner"]["reached_error"] == false && report["paths"] == 1 << 24, "{report:#}");
    assert!(worthless.status == Some(2) && worthless.stderr.contains("still 0"), "{}", worthless.stderr);

    for (endless, counted) in [
        (format!("{TISSUE} --sweep photon/colours.csv"), "--photons"),
        ("sensors sensors/lake.toml".into(), "--photons"),
        ("integrate x^2 --over x=0:1".into(), "--samples"),
        ("minimize sum(i,x[i]^2) --dim 9 --bounds=-1:1".into(), "--generations"),
    ] {
        let report = run(&format!("{endless} {counted} 1e10 --time 0.05 --device all"), None).json();
        let work = report["runner"]["stop_at"].as_str().unwrap();
        assert_same("time", &report, &unbroken(&format!("{endless} {counted} 1e10 --stop-at {work}")));
        if counted == "--photons" {
            assert_same("time", &report, &unbroken(&format!("{endless} {counted} {work}")));
        }
    }
}
