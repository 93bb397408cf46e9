conda: [python=3.6.2]
pip: [scikit-learn==0.20.3, scipy==1.2.1, joblib==0.13.2]
period: 2019-04-01
